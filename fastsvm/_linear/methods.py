"""Which method minimises a penalty plus a loss, by the shape of the data."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from fastsvm._linear.algebra import (
    SUM_ROUNDING,
    cholesky,
    compact,
    squared_norms,
    to_csr,
    weighted_gram,
)
from fastsvm._linear.crammer_singer import crammer_singer
from fastsvm._linear.dual_descent import dual_descent
from fastsvm._linear.interior_point import solve_low_rank
from fastsvm._linear.iteration import Fit, Supervisor
from fastsvm._linear.joint_path import joint_path
from fastsvm._linear.loss import Loss, inner
from fastsvm._linear.newton import MAX_FACTORED_COLUMNS, SharedGram, newton
from fastsvm._typing import Floats, Indices, Matrix

# With this few columns a factorisation is never much dearer than a few sweeps.
NARROW = 256

# Coordinate descent crawls on dense data with this many rows per column.
TALL = 4

# What coordinate descent has not solved in this many iterations is ill-conditioned.
PATIENCE = 30
JOINT_PATIENCE = 100

# The largest system that the interior-point method is given: 128 MiB, and half a second a step.
MAX_RANK = 4096

# Missing a target by this share of the largest one is rounding, however dear C makes it.
NEGLIGIBLE = 1e-10


class Design:
    """The matrix that the problems of one fit share: X, and a constant column for the intercept."""

    def __init__(self, X: Matrix, constant: float) -> None:
        self.X = X = compact(X, constant)
        self.gram = SharedGram(X)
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
        columns = compact(self.X.T.tocsr()) if sp.issparse(self.X) else self.X.T
        return cholesky(weighted_gram(columns, np.ones(columns.shape[0]))).T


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
    remaining = max_iter - first.n_iter
    if not loss.squared:
        return _better(first, _interior_point(design, loss, remaining, supervisor))
    steps = newton(design.gram, loss, first.weights, supervisor.checkpoint)
    second = supervisor.converge(steps, remaining)
    return second._replace(n_iter=first.n_iter + second.n_iter)


def minimise_joint(
    design: Design, labels: Indices, cost: Floats, seed: int, supervisor: Supervisor
) -> Fit:
    """Minimise the Crammer-Singer objective: by sweeps, and then by second-order steps."""
    max_iter = supervisor.max_iter
    has_successor = (labels.max() + 1) * design.X.shape[1] <= MAX_RANK
    rng = np.random.default_rng(seed)
    sweeps = crammer_singer(design.csr, labels, cost, rng, supervisor.checkpoint)
    patience = min(JOINT_PATIENCE, max_iter) if has_successor else max_iter
    first = supervisor.converge(sweeps, patience)
    if first.gap <= supervisor.tol or first.n_iter == max_iter:
        return first
    steps = joint_path(design.X, labels, cost)
    return _better(first, supervisor.converge(steps, max_iter - first.n_iter))


def _interior_point(design: Design, loss: Loss, max_iter: int, supervisor: Supervisor) -> Fit:
    n_rows, n_columns = design.X.shape
    if design.is_narrow or n_rows >= n_columns:
        return _low_rank_fit(design, loss, max_iter, supervisor, by_rows=False)
    quick = _low_rank_fit(design, loss, max_iter, supervisor, by_rows=True)
    if quick.gap <= supervisor.tol or quick.n_iter >= max_iter or n_columns > MAX_FACTORED_COLUMNS:
        return quick
    # Going through XX' squares the condition number.
    precise = _low_rank_fit(design, loss, max_iter - quick.n_iter, supervisor, by_rows=False)
    return _better(quick, precise)


def _better(first: Fit, second: Fit) -> Fit:
    best = first if first.gap < second.gap else second
    return best._replace(n_iter=first.n_iter + second.n_iter)


def _low_rank_fit(
    design: Design, loss: Loss, max_iter: int, supervisor: Supervisor, by_rows: bool
) -> Fit:
    X = design.X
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
    mismatch = float(np.sum((weights - summed) ** 2)) / 2
    gap = _duality_gap(X, loss, weights, solution.coef, mismatch)
    if gap > supervisor.tol and solution.converged:
        # Under a huge C, the rounding of Xw and of X'b makes a gap by itself.
        noise = SUM_ROUNDING * (abs(X) @ np.abs(weights)) + NEGLIGIBLE * np.abs(loss.target).max()
        gap = _duality_gap(X, loss, weights, solution.coef, 0.0, noise)
    return Fit(weights, solution.n_iter, gap)


def _duality_gap(
    X: Matrix, loss: Loss, weights: Floats, coef: Floats, mismatch: float, noise: Floats | float = 0
) -> float:
    """The relative gap, given `mismatch` = |w - X'b|² / 2, excusing misses within `noise`."""
    predictions = X @ weights
    predictions += np.clip(loss.shortfall(predictions), -noise, noise)
    paid = loss.value(loss.shortfall(predictions))
    objective = inner(weights, weights) / 2 + paid
    gap = mismatch + paid - loss.dual_value(coef, predictions)
    if not np.isfinite(gap + objective):
        raise FloatingPointError("The objective has overflowed.")
    return gap / objective if objective else 0.0
