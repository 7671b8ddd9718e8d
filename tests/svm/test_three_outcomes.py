"""A fit is optimal, or warns, or raises an error that names the cause. Nothing else happens."""

import re
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import event, given, settings
from hypothesis import strategies as st
from optimality import violation
from samples import KERNEL_ESTIMATORS, KERNELS, data_for, decisions
from sklearn.exceptions import ConvergenceWarning

from fastsvm import LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

CAUSES = "finite C|nu is infeasible|same class|zero or negative weights|overflow"


def powers(low, high):
    return st.integers(low, high).map(lambda exponent: 10.0**exponent)


PARAMS = {
    "kernel": st.sampled_from(KERNELS),
    "C": powers(-8, 8) | st.just(1.0) | st.just(np.inf),
    "gamma": st.just("scale") | powers(-8, 8),
    "degree": st.integers(0, 5),
    "coef0": st.sampled_from([0, 1, -1, 100]),
    "nu": st.sampled_from([1e-6, 0.05, 0.3, 0.6, 1]),
    "epsilon": st.sampled_from([0, 0.1, 10]),
    "tol": st.just(1e-3) | powers(-10, -1),
    "shrinking": st.booleans(),
    "probability": st.booleans(),
    "class_weight": st.sampled_from([None, "balanced"]),
    "random_state": st.just(0),
}


@st.composite
def fits(draw):
    model = draw(st.sampled_from([*KERNEL_ESTIMATORS, LinearSVC, LinearSVR]))()
    model.set_params(**{name: draw(PARAMS[name]) for name in model.get_params() if name in PARAMS})
    if not hasattr(model, "kernel"):
        model.C = min(model.C, 1e8)
    n_rows, width = draw(st.sampled_from([6, 25, 70, 260])), draw(st.sampled_from([1, 2, 5, 20]))
    seed = draw(st.integers(0, 99))
    X, y = data_for(model, n_rows, width, draw(st.integers(2, 3)), seed)
    X = X.round() if draw(st.booleans()) else X
    X = X * draw(st.just(1) | powers(-8, 8))
    X[:, 0] = X[:, 0] * draw(st.just(1) | powers(-8, 8)) + draw(st.just(0) | powers(0, 8))
    y = y * draw(st.just(1) | powers(-8, 8)) if y.dtype == float else y
    weights = None
    if draw(st.booleans()):
        weights = np.random.default_rng(seed).choice([0, 1, 2, draw(powers(-8, 8))], n_rows)
    return model, sp.csr_array(X) if draw(st.booleans()) else X, y, weights


def rounding_of_the_check(model, X, y, weights):
    """The check sums the dual in float64 too, and without centring the data."""
    norms = (X * X).sum(axis=1).max()
    sizes = {"linear": norms, "poly": (model.gamma_ * norms + abs(model.coef0)) ** model.degree}
    mass = abs(model.dual_coef_).sum()
    total_weight = len(y) if weights is None else weights.sum()
    if isinstance(model, NuSVC):  # `tol` applies before its coefficients are rescaled
        mass = model.nu * model.class_weight_.max() * total_weight
    if isinstance(model, NuSVR) and model.kernel == "linear" and model.C < np.inf:
        mass = model.nu * model.C * total_weight  # including the pairs that cancel
    unit = min(model.nu * total_weight, 1) if isinstance(model, OneClassSVM) else 1
    return 4e-14 * (sizes.get(model.kernel, 1) * mass / unit + np.abs(y).max())


@pytest.mark.timeout(0)
@settings(max_examples=max(settings().max_examples, 300))
@given(fits())
def test_three_outcomes(fit):
    model, X, y, weights = fit
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit(X, y, weights)
        except ValueError as error:
            if not re.search(CAUSES, str(error)):
                raise
            event("raised a named error")
            return
    assert {warning.category for warning in caught} <= {ConvergenceWarning}
    assert np.isfinite(decisions(model, X)).all()
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    event("warned" if caught else "optimal")
    if not caught and hasattr(model, "kernel"):
        assert model.kkt_violation_ <= model.tol * (1 + 1e-12)
        allowed = 1.01 * model.tol + rounding_of_the_check(model, X, y, weights)
        assert violation(model, X, y, weights) <= allowed
