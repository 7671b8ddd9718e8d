"""Kernel rows in 16 bits stay within their error bound, and change no proved result."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from optimality import violation
from scipy.spatial.distance import cdist
from sklearn.base import clone

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm._core.simd import loops
from fastsvm._dual.formulations import epsilon_regression
from fastsvm._dual.problems import Settings
from fastsvm._dual.supervisor import solve
from fastsvm._kernels.formulas import FORMULAS
from fastsvm._kernels.gram import formula_gram
from fastsvm._runtime.threads import use_threads
from fastsvm._training import training_set

rng = np.random.default_rng(0)
X = rng.normal(size=(900, 130))
y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) / 3

ROWS = {
    "usual": lambda noise: 0.2 + noise / 30,
    "signed": lambda noise: 1e12 * noise,
    "nearly constant": lambda noise: 1 + 1e-7 * noise,
    "constant": lambda noise: 0 * noise - 3,
    "zero": lambda noise: 0 * noise,
    "peaked": lambda noise: np.exp(-40 * noise**2),
    "tiny": lambda noise: 1e-24 * noise,
}


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("n_rows", [1, 16, 37])
@pytest.mark.parametrize("kind", ROWS)
def test_a_sum_of_compact_rows_is_within_its_bound(kind, n_rows, scale):
    rng = np.random.default_rng(n_rows)
    rows = ROWS[kind](rng.normal(size=(n_rows, 640))).astype(np.float32)
    coef = scale * rng.normal(size=n_rows) * 10.0 ** rng.integers(-30, 1, n_rows)
    sums, errors = np.zeros((2, 640))
    loops.accumulate_compact(sums, errors, rows.copy(), coef)
    exact, rounding = coef.astype(np.longdouble) @ rows, 2**-47 * np.abs(coef) @ np.abs(rows)
    assert np.all(np.abs(sums - exact) <= errors + rounding)
    ranges = np.ptp(rows, axis=1) + 2**-22 * np.abs(rows).max(axis=1) + np.float64(1e-16)
    assert errors.max() <= 1e-5 * np.abs(coef) @ ranges


def test_the_gradient_keeps_its_bound():
    """Rows far from the margin are never recomputed, so they keep the compact rows' errors."""
    counts = np.random.default_rng(1).integers(0, 256, (len(X), 500), np.uint8)  # exact products
    gram = formula_gram(FORMULAS["rbf"](2e-7, 0, 1), counts)
    K = np.exp(-2e-7 * cdist(counts, counts, "sqeuclidean"))
    problem = epsilon_regression(y, np.ones(len(y)), 1, 0.5, 1e-3)
    settings, errors = Settings(1 << 25, True, 1 << 40, np.inf), []
    for planned in 1 << 30, 1 << 10:
        solved = solve(replace(gram, planned_cache=planned), problem, settings)
        errors.append(np.abs(problem.linear - K @ solved.coef - solved.gradient))
        assert np.all(errors[-1] <= solved.error + 1e-11)
    assert errors[1].max() > 10 * errors[0].max()


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
@pytest.mark.parametrize(
    "model",
    [SVC(C=3, probability=True, random_state=0), NuSVC(), SVR(), NuSVR(), OneClassSVM(gamma=0.02)],
    ids=lambda model: type(model).__name__,
)
def test_one_proved_model_for_any_cache_and_threads(model, kernel, monkeypatch):
    """The rows become compact on the way, so the cache has both converted rows and new ones."""
    targets = y > 0 if isinstance(model, SVC | NuSVC) else y
    model = clone(model).set_params(kernel=kernel)
    plain = clone(model).fit(X, targets)
    monkeypatch.setattr(
        training_set,
        "formula_gram",
        lambda *given: replace(formula_gram(*given), planned_cache=30 * len(X)),
    )
    model.fit(X, targets)
    assert not np.array_equal(model.intercept_, plain.intercept_)
    assert violation(model, X, targets) <= model.kkt_violation_ <= model.tol
    for cache_size, n_threads in (0.001, 1), (0.3, 3), (1.5, 2):
        with use_threads(n_threads):
            other = clone(model).set_params(cache_size=cache_size).fit(X, targets)
        assert_array_equal(other.dual_coef_, model.dual_coef_)
        assert other.kkt_violation_ == model.kkt_violation_


def test_large_pairs_take_turns_rather_than_starve_their_caches():
    gram, cache_bytes = formula_gram(FORMULAS["rbf"](0.01, 0, 1), X), 200 << 20
    assert gram.share_cache(cache_bytes, 64, 4_000) == (64, cache_bytes // 64)
    assert gram.share_cache(cache_bytes, 64, 30_000) == (8, cache_bytes // 8)
    assert gram.share_cache(0, 64, 30_000) == (1, 0)
    assert gram.share_cache(0, 64, 4_000) == (64, 0)
