import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import data_for
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fastsvm import SVC, NuSVC
from fastsvm._core.platt import fit_sigmoids
from fastsvm._svm.probability import assign_folds, couple


def platt_reference(values, is_first):
    n_first, n_second = is_first.sum(), (~is_first).sum()
    targets = np.where(is_first, (n_first + 1) / (n_first + 2), 1 / (n_second + 2))

    def loss(parameters):
        t = parameters[0] * values + parameters[1]
        return -(targets * log_expit(-t) + (1 - targets) * log_expit(t)).sum()

    return minimize(loss, [0, 0]).x


def test_the_sigmoid_maximises_the_likelihood():
    rng = np.random.default_rng(0)
    values = rng.normal(size=300)
    is_first = rng.random(300) < expit(3 * values + 1)
    fitted = fit_sigmoids(np.array([0, 300]), values, np.where(is_first, 1.0, -1.0))
    assert_allclose(fitted.ravel(), platt_reference(values, is_first), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [(SVC(), 100), (SVC(C=30), 2_500), (NuSVC(), 400), (SVC(kernel="linear", C=100), 20_000)],
)
def test_the_folds_equal_separate_fits(model, n_rows):
    X, y = data_for(model, n_rows, n_classes=2)
    model = clone(model).set_params(gamma=0.3, tol=1e-5)
    order = np.argsort(y, kind="stable")
    folds = np.empty_like(y)
    folds[order] = assign_folds(y[order], np.random.RandomState(0))
    held_out = cross_val_predict(model, X, y, cv=PredefinedSplit(folds), method="decision_function")
    model.set_params(probability=True, random_state=0).fit(X, y)
    assert_allclose([*model.probA_, *model.probB_], platt_reference(-held_out, y == 0), atol=0.01)


def test_coupling_recovers_consistent_probabilities():
    p = np.array([0.1, 0.2, 0.3, 0.4])
    firsts, seconds = np.triu_indices(4, 1)
    logits = np.log(p[firsts] / p[seconds])[:, None]
    assert_allclose(couple(logits, -np.ones(6), np.zeros(6), np.ones(4, bool)), [p])


@pytest.mark.parametrize("seed", range(6))
def test_probability_never_falls_as_the_decision_rises(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 40)), rng.integers(2, size=60)
    model = SVC(probability=True, random_state=0).fit(X, y)
    assert np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]).min() >= 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", [SVC, NuSVC])
def test_probabilities_are_seeded_and_leave_the_model_alone(estimator):
    X, y = data_for(SVC(), 900)
    first, again, other = (estimator(probability=True, random_state=s).fit(X, y) for s in (0, 0, 1))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.array_equal(first.probA_, other.probA_)
    assert_array_equal(first.dual_coef_, estimator().fit(X, y).dual_coef_)
    assert_allclose(np.exp(first.predict_log_proba(X)).sum(axis=1), 1)


def test_consistent_predictions_are_the_likeliest_class():
    X, y = data_for(SVC())
    new = np.random.default_rng(1).normal(size=(3_000, 4))
    model = SVC(probability="consistent", random_state=0).fit(X, y)
    assert_array_equal(model.predict(new), model.predict_proba(new).argmax(axis=1))
    assert (model.predict(new) != SVC().fit(X, y).predict(new)).any()


def test_a_class_of_one_row():
    probabilities = SVC(probability=True).fit([[0], [1], [2]], [0, 1, 1]).predict_proba([[0]])
    assert 0 < probabilities[0, 0] < 1
