"""Pairs of classes share tables of kernel values."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from optimality import violation
from samples import dense
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import SVC, NuSVC
from fastsvm._dual.problems import Settings
from fastsvm._kernels.class_tables import ClassTables
from fastsvm._kernels.formulas import FORMULAS
from fastsvm._kernels.gram import formula_gram
from fastsvm._runtime.threads import use_threads
from fastsvm._training import class_pairs, pair_tables, training_set


def limit_tables(monkeypatch, n_rows):
    monkeypatch.setattr(
        training_set,
        "formula_gram",
        lambda *given: replace(formula_gram(*given), table_rows=n_rows),
    )
    monkeypatch.setattr(class_pairs, "tables_pay", lambda *_: False)


def uneven_classes(sizes, n_columns=80):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(sizes), n_columns))[y] / 8 + rng.normal(size=(len(y), n_columns)), y


@pytest.fixture
def filled(monkeypatch):
    """Classes get their own tables, however small. Lists the groups that were filled."""
    groups, fill = [], ClassTables.fill
    monkeypatch.setattr(class_pairs, "tables_pay", lambda *_: True)
    monkeypatch.setattr(pair_tables, "LARGEST_SMALL_CLASS", 4)
    monkeypatch.setattr(pair_tables, "LEAST_OWN_COST", 0)
    monkeypatch.setattr(pair_tables, "LEAST_OWN_WORK", 0)
    monkeypatch.setattr(ClassTables, "fill", lambda *given: groups.append(given[2]) or fill(*given))
    return groups


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.05)], ids=repr)
@pytest.mark.parametrize("table_rows", [30, 70, 1_000])
def test_joint_tables_change_no_model(table_rows, model, kernel, container, monkeypatch):
    """With several tables or one, a class too large for them, and a class without weight."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(14), [5, 9, 4, 40, 7, 12, 5, 6, 8, 3, 11, 5, 4, 9]))
    X = container(rng.normal(size=(14, 80))[y] / 3 + rng.normal(size=(len(y), 80)))
    weights = 1.0 * (y != 6)
    model.set_params(kernel=kernel, tol=1e-8, decision_function_shape="ovo")
    limit_tables(monkeypatch, 0)
    expected = model.fit(X, y, weights).decision_function(X)

    sizes, extend = [], pair_tables.extend_table
    monkeypatch.setattr(
        pair_tables, "extend_table", lambda *given: sizes.append(len(given[1])) or extend(*given)
    )
    monkeypatch.setattr(pair_tables, "LARGEST_SMALL_CLASS", 12)
    limit_tables(monkeypatch, table_rows)
    assert_allclose(model.fit(X, y, weights).decision_function(X), expected, atol=1e-5)
    assert violation(model, dense(X), y, weights) <= model.tol
    assert max(sizes) <= table_rows
    assert (len(sizes) > 1) == (table_rows < 80)


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize(
    "form",
    [np.asarray, lambda X: sp.csr_array(X * (X > 1.7)), lambda X: (X > 0).astype(np.uint8)],
    ids=["dense", "sparse", "bytes"],
)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("model", [SVC(C=3), NuSVC(nu=0.5)], ids=repr)
def test_own_tables_give_the_optimum(model, kernel, form, tol, filled, monkeypatch):
    """With classes of one row, of whole strips, too large for a table, and without weight."""
    monkeypatch.setattr(pair_tables, "LARGEST_CLASS", 135)
    X, y = uneven_classes([130, 1, 64, 150, 20, 128, 65])
    X, weights = form(X), (y != 4) * np.resize([1.0, 0.0, 2.0, 1.0] + [1.0] * 60, len(y))
    weights[y == 1] = 100
    model.set_params(kernel=kernel, tol=tol).fit(X, y, weights)
    assert [list(classes) for classes in filled] == [[0, 1, 2, 5, 6]]
    assert violation(model, dense(X), y, weights) <= model.kkt_violation_ <= tol


@pytest.mark.parametrize("form", [np.asarray, lambda X: sp.csr_array(X * (X > 1.7))])
def test_own_tables_give_one_model_for_any_cache_and_threads(form, filled):
    X, y = uneven_classes([150, 110, 200, 90, 130, 170, 120])
    models, n_groups = [], []
    for cache_size, n_threads in [(200, 1), (200, 4), (2.4, 4), (0.01, 3)]:
        with use_threads(n_threads):
            model = SVC(C=3, cache_size=cache_size, probability=True, random_state=0)
            models.append(model.fit(form(X), y))
        n_groups.append(len(filled))
        filled.clear()
    assert n_groups[0] == 1 < n_groups[2] < n_groups[3]
    for model in models[1:]:
        assert_array_equal(dense(model.dual_coef_), dense(models[0].dual_coef_))
        assert_array_equal(model.predict_proba(form(X)), models[0].predict_proba(form(X)))


@pytest.mark.parametrize("C", [1e6, np.inf])
def test_a_linear_pair_that_float32_cannot_resolve_is_finished_in_float64(C, filled):
    """Only a column that is a ten-thousandth of the others separates the classes."""
    X, y = uneven_classes([110, 120, 30, 130, 100], n_columns=20)
    X[:, 0] = 1e-4 * y
    model = SVC(kernel="linear", C=C, tol=0.01).fit(X, y)
    assert filled
    assert violation(model, X, y) <= model.kkt_violation_ <= model.tol
    assert C < np.inf or model.score(X, y) == 1


@pytest.mark.filterwarnings("ignore:.*not symmetric")
@pytest.mark.parametrize("asymmetry", [2e-7, 1e-3])
@pytest.mark.parametrize("is_function", [False, True])
def test_an_asymmetric_matrix_is_proved_as_it_is(is_function, asymmetry, filled):
    """A table would mirror it, and the proof would then be of another matrix."""
    X, y = uneven_classes([150] * 6, n_columns=20)

    def kernel(A, B):
        return rbf_kernel(A, B, gamma=0.01) * (1 + asymmetry * np.tanh(A[:, :1]))

    data = X if is_function else kernel(X, X)
    model = SVC(kernel=kernel if is_function else "precomputed", C=100).fit(data, y)
    assert not filled
    assert violation(model, data, y) <= model.kkt_violation_ <= model.tol


def test_own_tables_and_their_pairs_stay_within_the_cache():
    counts, cache_bytes = np.full(30, 1_000), 200 << 20
    gram = formula_gram(FORMULAS["rbf"](1.0, 0.0, 3), np.zeros((counts.sum(), 1)))
    members, every_class = np.arange(counts.sum()), counts > 0
    settings = Settings(cache_bytes, True, 1, 1e-3)
    paired = next(pair_tables.own_tables(gram, members, counts, every_class, settings))[0]
    n_busy, each = paired.share_cache(cache_bytes, 64, 2_000)
    assert 1 < n_busy < 64
    assert paired.tables.values.nbytes + n_busy * (each + 16 * 1_000**2) <= cache_bytes


@pytest.mark.parametrize(("separation", "is_tabulated"), [(0.1, True), (10, False)])
def test_large_classes_get_tables_only_for_many_support_vectors(
    separation, is_tabulated, monkeypatch
):
    rng, y = np.random.default_rng(0), np.arange(3_000) % 10
    X = separation * rng.normal(size=(10, 100))[y] + rng.normal(size=(len(y), 100))
    calls, tables = [], class_pairs.own_tables
    monkeypatch.setattr(class_pairs, "own_tables", lambda *given: calls.append(1) or tables(*given))
    model = SVC().fit(X, y)
    assert bool(calls) == is_tabulated
    assert violation(model, X, y) <= model.kkt_violation_ <= model.tol


@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: X + 100, lambda X: sp.csr_array(X * (X > 2))]
)
def test_a_linear_model_with_more_machines_than_rows_stores_no_weight_vectors(form):
    X, y = form(np.random.default_rng(0).normal(size=(120, 400))), np.arange(120) % 40
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert violation(model, X, y) <= model.kkt_violation_ <= model.tol
    assert len(pickle.dumps(model)) < dense(model.coef_).nbytes / 4
    expected = dense(X @ model.coef_.T) + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-8)


def test_a_huge_column_keeps_the_weight_vectors_and_their_precision():
    X = np.random.default_rng(0).normal(size=(60, 1_390))
    X[:, 0] *= 1e6
    assert SVC(kernel="linear").fit(X, np.arange(60) % 20).fit_status_ == 0
