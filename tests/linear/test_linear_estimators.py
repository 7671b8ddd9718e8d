import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from fastsvm import LinearSVC, LinearSVR, l1_min_c
from fastsvm._linear.supervisor import Supervisor

MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(epsilon=0.2),
    LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def data(n_rows=120, n_columns=8, n_classes=3, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    return X, np.argmax(X[:, :n_classes] + rng.normal(size=(n_rows, n_classes)), axis=1)


def assert_same_model(left, right, atol):
    assert np.shape(left.coef_) == np.shape(right.coef_)
    assert np.shape(left.intercept_) == np.shape(right.intercept_)
    assert_allclose(left.coef_, right.coef_, atol=atol)
    assert_allclose(left.intercept_, right.intercept_, atol=atol)


@parametrize_with_checks([LinearSVC(), LinearSVR()])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_model
@pytest.mark.parametrize("shape", [(120, 8, 2), (120, 8, 3), (60, 400, 3, 0.1)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_same_minimum_as_scikit_learn(model, shape, fit_intercept):
    X, y = data(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    params = model.get_params() | {"C": 0.3, "tol": 1e-9, "max_iter": 100_000, "random_state": 0}
    params |= {"fit_intercept": fit_intercept, "intercept_scaling": 2}
    if isinstance(model, LinearSVC):
        params["class_weight"] = {0: 2, 1: 0.5}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = getattr(svm, type(model).__name__)(**params).fit(X, y, weights)
    assert_same_model(type(model)(**params).fit(X, y, weights), theirs, atol=1e-4)


def test_squared_regression_is_ridge():
    X, y = data()
    model = LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False, C=3).fit(X, y)
    assert_allclose(model.coef_, np.linalg.solve(X.T @ X + np.eye(8) / 6, X.T @ y))


@each_model
@pytest.mark.parametrize("shape", [(120, 8, 3, 0.2), (40, 400, 3, 0.1)])
def test_any_sparse_form_is_accepted_and_left_alone(model, shape):
    X, y = data(*shape)
    model = clone(model).set_params(random_state=0)
    dense = clone(model).fit(X, y)
    csr = sp.csr_array(X)
    halves = sp.csr_array((csr.data.repeat(2) / 2, csr.indices.repeat(2), csr.indptr * 2), X.shape)
    csr.indices, csr.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    for array in (csr.data, csr.indices, csr.indptr, halves.data, halves.indices, halves.indptr):
        array.flags.writeable = False
    for form in (csr, halves, sp.coo_matrix(X), sp.csc_array(X)):
        assert_same_model(model.fit(form, y), dense, atol=1e-9)
        assert_allclose(model.predict(form), dense.predict(X), atol=1e-9)


@each_model
def test_a_million_columns_stay_sparse(model):
    rows = np.arange(20_000)
    X, y = sp.csr_array((np.ones(len(rows)), (rows, rows * 50)), (len(rows), 10**6)), rows % 3
    model = clone(model).set_params(C=10, fit_intercept=False)
    assert_array_equal(model.fit(X, y).predict(X).round(), y)


@each_model
def test_a_fit_cut_short_names_the_badly_scaled_column(model):
    X, y = data()
    frame = pd.DataFrame(X * [1, 1, 1e5, 1, 1, 1, 1, 1], columns=list("abcdefgh"))
    model = clone(model).set_params(max_iter=1, random_state=0)
    with pytest.warns(ConvergenceWarning, match=r"max_iter=1 .* gap of .*columns \['c'\]"):
        assert model.fit(frame, y).n_iter_ == 1


@each_model
def test_overflow_is_an_error(model):
    X, y = data()
    with pytest.raises(ValueError, match="overflows"):
        clone(model).fit(X * 1e200, y)


def test_an_interrupted_fit_leaves_nothing_behind(monkeypatch):
    model = LinearSVC().fit(*data())
    coef, pools, n_threads = model.coef_, threadpool_info(), threading.active_count()

    def interrupt(self, gap):
        raise KeyboardInterrupt

    monkeypatch.setattr(Supervisor, "checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data(30_000, 20, 5))
    assert model.coef_ is coef
    assert (model.n_features_in_, len(model.classes_)) == (8, 3)
    assert (threadpool_info(), threading.active_count()) == (pools, n_threads)


def test_seeded_fits_agree_across_threads():
    X, y = data(600, 1000, 4, 0.1)
    pools = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: LinearSVC(random_state=0).fit(X, y), range(4)))
    for model in models:
        assert_same_model(model, models[0], atol=0)
    assert threadpool_info() == pools


@each_model
def test_narrow_numpy_settings_act_as_plain_numbers(model):
    model = clone(model).set_params(random_state=0, max_iter=127, tol=2**-10)
    narrow = clone(model).set_params(max_iter=np.int8(127), tol=np.float16(2**-10))
    assert_same_model(narrow.fit(*data()), model.fit(*data()), atol=0)


def test_verbose_shows_a_bar(capsys):
    LinearSVC(verbose=1).fit(*data())
    assert "3/3" in capsys.readouterr().err


def test_sparsified_model_survives_pickling():
    X, y = data()
    model = LinearSVC(penalty="l1", C=0.05).fit(X, y)
    copy = pickle.loads(pickle.dumps(clone(model).fit(X, y).sparsify()))
    assert copy.coef_.nnz < model.coef_.size
    assert_allclose(copy.decision_function(X), model.decision_function(X), atol=1e-2)
    assert_same_model(copy.densify(), model, atol=1e-2)


@pytest.mark.parametrize("name", ["coef_", "intercept_", "classes_"])
def test_altered_shapes_raise(name):
    X, y = data()
    model = LinearSVC().fit(X, y)
    setattr(model, name, getattr(model, name)[..., :-1])
    with pytest.raises(ValueError, match="coef_"):
        model.predict(X)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(penalty="l1", loss="hinge"),
        LinearSVC(penalty="l1", dual=True),
        LinearSVC(loss="hinge", dual=False),
        LinearSVR(dual=False),
    ],
    ids=repr,
)
def test_unsupported_combinations(model):
    with pytest.raises(ValueError, match="Unsupported"):
        model.fit(*data())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_min_c_is_where_the_first_weight_appears(n_classes):
    X, y = data(n_classes=n_classes)
    C = l1_min_c(X, y, fit_intercept=False)
    model = LinearSVC(penalty="l1", fit_intercept=False)
    assert not model.set_params(C=C).fit(X, y).coef_.any()
    assert model.set_params(C=1.01 * C).fit(X, y).coef_.any()
    options = {"loss": "log", "intercept_scaling": 50}
    assert l1_min_c(X, y, **options) == pytest.approx(svm.l1_min_c(X, y, **options))


def objective(model, X, y, factor=1.0):
    """The primal objective of a binary or regression model whose weights are scaled by `factor`."""
    weights = factor * np.append(model.coef_, model.intercept_)
    scores = X @ weights[:-1] + weights[-1]
    if isinstance(model, LinearSVR):
        misses = np.abs(y - scores) - model.epsilon
    else:
        misses = 1 - np.where(y == 1, scores, -scores)
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    penalty = np.abs(weights).sum() if is_l1 else weights @ weights / 2
    return penalty + model.C * np.sum(np.maximum(misses, 0) ** (1 + ("squared" in model.loss)))


@pytest.mark.parametrize("model", MODELS[:3] + MODELS[4:], ids=repr)
@pytest.mark.parametrize("scale", [1e-8, 1e-4, 1e4, 1e8])
def test_any_scale_is_as_good_as_a_rescaled_fit(model, scale):
    X, y = data(n_classes=2)
    fitted, rival = clone(model).fit(scale * X, y), clone(model).fit(X, y)
    rival.coef_ = rival.coef_ / scale
    others = [objective(fitted, scale * X, y, factor) for factor in (0, 0.99, 1.01)]
    best = min(objective(rival, scale * X, y), *others)
    assert objective(fitted, scale * X, y) <= best * (1 + model.tol)


@each_model
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_unscaled_columns_converge(model, load):
    assert clone(model).fit(*load(return_X_y=True)).n_iter_ < 200


def test_l1_converges_on_wide_data_with_an_offset():
    X, y = data(30, 300, 2)
    model = LinearSVC(penalty="l1", random_state=0).fit(100 * X + 1e4, y)
    assert np.count_nonzero(model.coef_) <= len(y)


def read_only_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


HOLDERS = {
    "list": lambda X, _: X.tolist(),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: X.repeat(2, axis=1)[:, ::2],
    "bool": lambda X, _: X.astype(bool),
    "int8": lambda X, _: X.astype(np.int8),
    "float32": lambda X, _: X.astype(np.float32),
    "sparse int": lambda X, _: sp.csr_array(X.astype(int)),
    "nullable": lambda X, _: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X, _: pl.DataFrame(X),
    "memory map": read_only_map,
}


@each_model
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("cutoff", [0, 1])
def test_any_container_gives_the_same_model(model, holder, cutoff, tmp_path):
    X, y = data(40)
    X, weights = 1.0 * (cutoff < X), np.linspace(1, 2, len(y))
    for array in (X, y, weights):
        array.flags.writeable = False
    model, held = clone(model).set_params(random_state=0, tol=1e-8), HOLDERS[holder](X, tmp_path)
    clean = clone(model).fit(X, y, weights)
    assert_same_model(model.fit(held, y.tolist(), pd.Series(weights)), clean, atol=1e-6)
    assert_allclose(model._scores(held), clean._scores(X), atol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array])
def test_prediction_refuses_values_that_are_not_finite(value, weight, container):
    X, y = data()
    model = LinearSVC().fit(X, y)
    X[5, 2], model.coef_[:, 2] = value, weight
    with pytest.raises(ValueError, match="Input X contains"):
        model.predict(container(X))
