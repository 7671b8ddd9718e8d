"""Which method minimises a penalty plus a loss, by the shape of the data."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fastsvm._linear.algebra import cholesky, compact, squared_norms, to_csr
from fastsvm._linear.dual_descent import dual_descent
from fastsvm._linear.interior_point import solve_low_rank
from fastsvm._linear.iteration import Fit, Supervisor
from fastsvm._linear.loss import Loss, inner, relative_gap
from fastsvm._linear.newton import MAX_FACTORED_COLUMNS, newton
from fastsvm._typing import Floats, Matrix

# With this few columns a factorisation is never much dearer than a few sweeps.
NARROW = 256

# Coordinate descent crawls on dense data with this many rows per column.
TALL = 4

# What coordinate descent has not solved in this many iterations is ill-conditioned.
PATIENCE = 30

# The largest system that the interior-point method is given: 128 MiB, and half a second a step.
MAX_RANK = 4096


class Design:
    """The matrix that the problems of one fit share: X, and a constant column for the intercept."""

    def __init__(self, X: Matrix, constant: float | None) -> None:
        X = compact(X)
        if constant is not None:
            column = np.full((X.shape[0], 1), float(constant))
            is_sparse = sp.issparse(X)
            X = sp.hstack([X, to_csr(column)], "csr") if is_sparse else np.hstack([X, column])
        self.X = X
        with np.errstate(over="ignore"):
            self.norms = squared_norms(X)
        n_rows, n_columns = X.shape
        is_tall = TALL * n_columns <= n_rows and TALL * n_columns**2 <= X.size
        self.is_narrow = n_columns <= NARROW or (is_tall and n_columns <= MAX_FACTORED_COLUMNS)

    @cached_property
    def csr(self) -> Matrix:
        return to_csr(self.X)

    @cached_property
    def kernel_root(self) -> Floats:
        """A square matrix whose rows have the same dot products as those of X."""
        kernel = self.X @ self.X.T
        return cholesky(kernel.toarray() if sp.issparse(kernel) else kernel).T


def minimise_l2(design: Design, loss: Loss, seed: int, supervisor: Supervisor) -> Fit:
    """Minimise |w|² / 2 + loss(Xw): by sweeps if they do it quickly, else by second-order steps."""
    X, max_iter = design.X, supervisor.max_iter
    first = Fit(np.zeros(X.shape[1]), 0, np.inf)
    if not design.is_narrow:
        has_successor = loss.squared or min(X.shape) <= MAX_RANK
        rng = np.random.default_rng(seed)
        sweeps = dual_descent(design.csr, design.norms, loss, rng, supervisor.checkpoint)
        first = supervisor.converge(sweeps, min(PATIENCE, max_iter) if has_successor else max_iter)
        if first.gap <= supervisor.tol or first.n_iter == max_iter:
            return first
    if loss.squared:
        steps = newton(X, loss, first.weights, supervisor.checkpoint)
        second = supervisor.converge(steps, max_iter - first.n_iter)
    else:
        second = _interior_point(design, loss, max_iter - first.n_iter, supervisor)
    best = first if first.gap < second.gap < np.inf and not loss.squared else second
    return best._replace(n_iter=first.n_iter + second.n_iter)


def _interior_point(design: Design, loss: Loss, max_iter: int, supervisor: Supervisor) -> Fit:
    X = design.X
    by_rows = not design.is_narrow and X.shape[0] < X.shape[1]
    solution = solve_low_rank(
        design.kernel_root if by_rows else X,
        loss.target,
        np.where(loss.high < np.inf, -loss.cost, 0),
        np.where(loss.low > -np.inf, loss.cost, 0),
        loss.epsilon,
        sides=[],
        max_iter=max_iter,
        on_step=supervisor.checkpoint,
    )
    summed = X.T @ solution.coef
    weights = summed if by_rows else solution.weights
    objective = inner(weights, weights) / 2 + loss.value(loss.shortfall(X @ weights))
    gap = relative_gap(objective, loss.dual_value(solution.coef) - inner(summed, summed) / 2)
    if not np.isfinite(gap):
        raise FloatingPointError("The objective has overflowed.")
    # Under a huge C, rounding alone makes a gap, and the optimality conditions judge better.
    return Fit(weights, solution.n_iter, 0.0 if solution.converged and not by_rows else gap)
