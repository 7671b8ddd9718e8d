import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastsvm._interior_point import solver as interior_point
from fastsvm._interior_point.solver import solve_low_rank

KINDS = ["hinge", "svc", "svr", "linear_svr", "one_class", "nu_svc", "nu_svr"]


def data(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] + rng.normal(size=n_rows)
    return X, y


def formulate(kind, X, y, C=1.0, nu=0.5):
    n, half = len(y), len(y) // 2
    zero, one, whole = np.zeros(n), np.ones(n), slice(None)
    sign = np.where(y > 0, 1.0, -1.0)
    if kind in ("hinge", "svc"):
        sides = [(whole, 0.0)] * (kind == "svc")
        return X, sign, np.minimum(C * sign, 0), np.maximum(C * sign, 0), 0.0, sides
    if kind in ("svr", "linear_svr"):
        return X, y, -C * one, C * one, 0.1, [(whole, 0.0)] * (kind == "svr")
    if kind == "one_class":
        return X + 1, zero, zero, one, 0.0, [(whole, nu * n)]
    if kind == "nu_svc":
        upper = 1.0 * (np.arange(n) < half)
        sides = [(slice(0, half), nu * half), (slice(half, n), -nu * half)]
        return X[np.argsort(-X[:, 0] - y)], zero, upper - 1, upper, 0.0, sides
    sides = [(slice(0, n), C * nu * half), (slice(n, 2 * n), -C * nu * half)]
    return np.r_[X, X], np.r_[y, y], np.r_[zero, -C * one], np.r_[C * one, zero], 0.0, sides


def assert_feasible(problem, coef):
    _, _, lower, upper, _, sides = problem
    assert np.all((lower <= coef) & (coef <= upper))
    for side, total in sides:
        assert abs(coef[side].sum() - total) <= 1e-12 * np.abs(coef).sum()


def assert_optimal(problem, solution, tol=1e-7):
    X, linear, lower, upper, epsilon, sides = problem
    coef = solution.coef
    assert solution.converged
    assert_feasible(problem, coef)
    assert np.all(np.abs(X.T @ coef - solution.w) <= 1e-11 * abs(X).sum(axis=0).T * abs(coef).max())
    slope = linear - X @ solution.w
    tol = max(tol, 1e-10 * np.abs(solution.multipliers).max(initial=0))
    for (side, _), level in zip(sides, solution.multipliers, strict=True):
        slope[side] -= level
    assert np.all((slope - np.where(coef >= 0, epsilon, -epsilon))[coef < upper] <= tol)
    assert np.all((slope - np.where(coef > 0, epsilon, -epsilon))[coef > lower] >= -tol)


def test_three_points_with_a_hard_margin():
    X, y = np.array([[3.0, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
    solution = solve_low_rank(*formulate("svc", X, y, C=1e12))
    assert_allclose(solution.coef, [0.25, 0, -0.25])
    assert_allclose(solution.w, [0.5, 0.5])
    assert_allclose(solution.multipliers, [-2])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["plain", "wide", "duplicates", "collinear", "scaled", "sparse"])
def test_optimality(kind, form):
    X, y = data(20, 50) if form == "wide" else data(200, 6)
    if form == "duplicates":
        X[100:], y[100:] = X[:100], y[:100]
    if form == "collinear":
        X = np.c_[X, X[:, 0], np.ones(200), np.zeros(200)]
    if form == "scaled":
        X *= np.logspace(-3, 3, 6)
    problem = formulate(kind, X, y)
    if form == "sparse":
        problem = (sp.csr_matrix(problem[0] * (problem[0] > 1)), *problem[1:])
    assert_optimal(problem, solve_low_rank(*problem))


@pytest.mark.parametrize("kind", ["svc", "svr"])
@pytest.mark.parametrize(("scale", "C"), [(1e-8, 1), (1e8, 1), (1, 1e-8), (1, 1e10), (1e-8, 1e16)])
def test_extreme_scales(kind, scale, C):
    X, y = data(200, 6)
    problem = formulate(kind, scale * X, y, C)
    assert_optimal(problem, solve_low_rank(*problem))


@pytest.mark.parametrize("kind", ["one_class", "nu_svc", "nu_svr"])
@pytest.mark.parametrize("nu", [1e-6, 1])
def test_ends_of_the_totals(kind, nu):
    problem = formulate(kind, *data(100, 3), nu=nu)
    assert_optimal(problem, solve_low_rank(*problem))


def test_rows_without_room_are_ignored():
    X, y = data(100, 3)
    held_out = solve_low_rank(*formulate("svc", X, y, C=1.0 * (np.arange(100) < 60)))
    assert_allclose(held_out.w, solve_low_rank(*formulate("svc", X[:60], y[:60])).w)


@pytest.mark.parametrize("kind", KINDS)
def test_screening_is_exact(kind, monkeypatch):
    sizes, follow = [], interior_point._follow_path

    def spy(problem, *rest):
        sizes.append(len(problem.linear))
        return follow(problem, *rest)

    monkeypatch.setattr(interior_point, "_follow_path", spy)
    problem = formulate(kind, *data(20_000, 5))
    assert_optimal(problem, solve_low_rank(*problem))
    assert max(sizes) <= len(problem[1]) / 2


@pytest.mark.parametrize(("scale", "max_iter"), [(1, 0), (1, 2), (1e200, 100)])
def test_an_unfinished_answer_is_feasible(scale, max_iter):
    X, y = data(100, 3)
    problem = formulate("nu_svr", scale * X, y)
    solution = solve_low_rank(*problem, max_iter=max_iter)
    assert not solution.converged
    assert solution.n_iter <= max_iter
    assert_feasible(problem, solution.coef)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("cutoff", [0, 1.5])
def test_narrow_types_are_solved_in_float64(dtype, cutoff):
    X, y = data(20_000, 5)
    X = (10 * X * (cutoff < X)).astype(dtype)
    problem = formulate("svc", X.astype(np.float64), y)
    assert_optimal(problem, solve_low_rank(X, *problem[1:]))
