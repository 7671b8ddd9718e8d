"""The duality gap that decides the warning is a true bound, by exact rational arithmetic."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR
from fastsvm._linear import methods

MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(epsilon=0.1),
    LinearSVR(loss="squared_epsilon_insensitive"),
]
FORMS = ["plain", "wide", "separable", "twins", "fill value", "far cluster", "timestamps"]

exact = np.vectorize(Fraction, otypes=[object])


def untidy(form, model, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 40) if form == "wide" else (120, 4))
    y = X[:, 0] + (form != "separable") * rng.normal(size=len(X))
    if form == "twins":
        X[:12] = 3 + 1e-3 * rng.normal(size=(12, 4))
    if form == "fill value":
        X[seed, 0] = 1e20
    if form == "far cluster":
        X[::3] += 1e6
    if form == "timestamps":
        X[:, 3] = (1.7e9 + rng.integers(10**6, size=len(X))) * (rng.random(len(X)) < 0.1)
    if isinstance(model, LinearSVR):
        return X, y
    return X, np.digitize(y, [-0.5, 0.5] if model.multi_class == "crammer_singer" else [0])


def exact_bounds(model, X, y, dual_coef):
    """The model's objective, and the dual objective of the nearest feasible coefficients."""
    scaling, C = Fraction(model.intercept_scaling), Fraction(model.C)
    A = exact(np.c_[X, np.full(len(X), model.intercept_scaling)])
    w = np.c_[exact(np.atleast_2d(model.coef_)), exact(model.intercept_) / scaling]
    scores, b = A @ w.T, exact(dual_coef)
    is_l1, squared = getattr(model, "penalty", "") == "l1", "squared" in model.loss
    if len(w) > 1:
        is_own = y[:, None] == np.arange(len(w))
        paid = np.sum((scores + ~is_own * 1).max(axis=1) - scores[is_own])
        b = np.minimum(b * ~is_own, 0)
        b[is_own] = -b.sum(axis=1)
        b = b * (C / max(C, b.max()))
        gain = b[is_own].sum()
    else:
        if isinstance(model, LinearSVR):
            target, epsilon = exact(y[:, None]), Fraction(model.epsilon)
            misses = abs(target - scores) - epsilon
        else:
            target, epsilon = exact(2.0 * y[:, None] - 1), 0
            misses, b = 1 - target * scores, b * (target * b > 0)
        b = b if squared else np.minimum(np.maximum(b, -C), C)
        b = b / max(1, abs(A.T @ b).max()) if is_l1 else b
        paid = np.sum(np.maximum(misses, 0) ** (1 + squared))
        gain = np.sum(target * b - epsilon * abs(b) - squared * b**2 / (4 * C))
    if is_l1:
        return abs(w).sum() + C * paid, gain
    return np.sum(w**2) / 2 + C * paid, gain - np.sum((A.T @ b) ** 2) / 2


def fit_and_check(model, X, y, container=np.asarray):
    """Whether the fit warned. Either way, both of its bounds must hold."""
    problems, problem_class = [], methods.LinearProblem

    def spy(*arguments):
        problems.append(problem_class(*arguments))
        return problems[-1]

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
        patch.setattr(methods, "LinearProblem", spy)
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(container(X), y)
    (problem,) = problems
    objective, bound = exact_bounds(model, X, y, problem.dual_answer())
    assert objective <= problem.upper
    assert problem.lower <= max(bound, 0)
    assert caught or objective <= bound * (1 + Fraction(model.tol))
    return bool(caught)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("C", "container"), [(1, np.asarray), (1e4, sp.csr_array)])
def test_untidy_data_is_solved_or_warned_about(model, form, C, container):
    model = clone(model).set_params(C=C, intercept_scaling=3, random_state=0)
    has_warned = fit_and_check(model, *untidy(form, model), container)
    # A dual coefficient of 2C * shortfall errs by C * epsilon * |x|, and X'b by |x| times that.
    is_beyond_float64 = form == "fill value" or (form in ("far cluster", "timestamps") and C > 1)
    assert is_beyond_float64 or not has_warned


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", ["plain", "wide", "separable"])
@pytest.mark.parametrize("C", [1e10, 1e18])
def test_a_huge_C_excuses_no_rounding(model, form, C):
    fit_and_check(clone(model).set_params(C=C, random_state=0), *untidy(form, model))


def test_a_hard_margin_is_proved():
    model = LinearSVC(loss="hinge", C=1e18, random_state=0)
    assert not fit_and_check(model, *untidy("separable", model))
