"""Newton's method for  minimise |w|² / 2 + sum(cost * shortfall(Xw)²).

Keerthi and DeCoste, "A modified finite Newton method for fast solution of large scale linear SVMs"
(2005). The objective is piecewise quadratic, so the method is exact once it has found which rows
pay. The step comes from a Cholesky factor, or for many columns from conjugate gradients.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fastsvm._linear.algebra import (
    SUM_ROUNDING,
    TINY,
    cholesky,
    solve_factored,
    squared_norms,
    weighted_gram,
)
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import Loss, inner
from fastsvm._typing import Floats, Matrix

# Up to this many columns, a Cholesky factor is cheaper than conjugate gradients on hard problems.
MAX_FACTORED_COLUMNS = 2048

# Subtracting rows from a Hessian with larger entries could cancel the penalty's 1 on its diagonal.
MAX_UPDATED_ENTRY = 1e10

# Conjugate gradients need only be rough, since the next step's quadratic is another one.
CG_TOLERANCE = 0.05
CG_MAX_STEPS = 500

# The line search is Newton's method too, and seldom needs more than five steps.
LINE_TOLERANCE = 1e-6
LINE_MAX_STEPS = 60


class SharedGram:
    """X, and X' diag(curvature) X at the start, which one-vs-rest problems mostly agree on."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self._known: tuple[Floats, Floats] | None = None

    def at(self, curvature: Floats) -> Floats:
        known = self._known
        if known is None or not np.array_equal(known[0], curvature):
            self._known = known = curvature, weighted_gram(self.X, curvature)
        return known[1]


def newton(
    gram: SharedGram, loss: Loss, weights: Floats, checkpoint: Callable[[float], None]
) -> Iterates:
    """Iterates from `weights`."""
    X = gram.X
    hessian = _Hessian(gram) if X.shape[1] <= MAX_FACTORED_COLUMNS else None
    predictions, previous = X @ weights, np.inf
    while True:
        shortfall = loss.shortfall(predictions)
        coef = 2 * loss.cost * shortfall
        descent = X.T @ coef - weights
        objective = inner(weights, weights) / 2 + loss.value(shortfall)
        is_stalled = objective >= previous
        if is_stalled:  # on huge columns, the rounding of X'b makes a gap by itself
            rounding = SUM_ROUNDING * np.sqrt(squared_norms(X.T) * inner(coef, coef))
            descent[np.abs(descent) <= rounding] = 0
        gap = inner(descent, descent) / 2 / objective if objective else 0.0
        yield weights, gap
        if is_stalled:
            return
        curvature = 2 * loss.cost * (shortfall != 0)
        if hessian is None:
            step = _conjugate_gradients(X, curvature, descent, partial(checkpoint, gap))
        else:
            step = hessian.solve(curvature, descent)
        change = X @ step
        length = _line_search(loss, weights, step, predictions, change)
        weights, predictions = weights + length * step, predictions + length * change
        previous = objective


class _Hessian:
    """I + X' diag(curvature) X, kept up to date from the few rows that change."""

    def __init__(self, gram: SharedGram) -> None:
        self._X, self._gram = gram.X, gram
        self._curvature = np.zeros(self._X.shape[0])
        self._matrix = np.eye(self._X.shape[1])

    def solve(self, curvature: Floats, right: Floats) -> Floats:
        change = curvature - self._curvature
        is_cheaper = np.count_nonzero(change) < np.count_nonzero(curvature)
        if not self._curvature.any():
            self._matrix = self._gram.at(curvature) + np.eye(len(right))
        elif is_cheaper and self._matrix.diagonal().max() < MAX_UPDATED_ENTRY:
            self._matrix += weighted_gram(self._X, np.maximum(change, 0))
            self._matrix -= weighted_gram(self._X, np.maximum(-change, 0))
        else:
            self._matrix = weighted_gram(self._X, curvature) + np.eye(len(right))
        self._curvature = curvature
        return solve_factored(cholesky(self._matrix), right)


def _conjugate_gradients(
    X: Matrix, curvature: Floats, right: Floats, checkpoint: Callable[[], None]
) -> Floats:
    paying = np.flatnonzero(curvature)
    A = X[paying] * np.sqrt(curvature[paying, None])
    A = A if isinstance(A, np.ndarray) else A.tocsr()
    diagonal, shape = 1 + squared_norms(A.T), (len(right),) * 2
    step: Floats = cg(
        LinearOperator(shape, lambda vector: vector + A.T @ (A @ vector), dtype=float),
        right,
        M=LinearOperator(shape, lambda vector: vector / diagonal, dtype=float),
        rtol=CG_TOLERANCE,
        maxiter=CG_MAX_STEPS,
        callback=lambda _: checkpoint(),
    )[0]
    return step


def _line_search(
    loss: Loss, weights: Floats, step: Floats, predictions: Floats, change: Floats
) -> float:
    """The length that minimises the objective along `step`, which changes Xw by `change`."""
    offset, norm = inner(weights, step), inner(step, step)
    pull = 2 * loss.cost * change
    length, short, long = 1.0, 0.0, np.inf
    for _ in range(LINE_MAX_STEPS):
        shortfall = loss.shortfall(predictions + length * change)
        slope = offset + length * norm - inner(pull, shortfall)
        if not slope:
            break
        correction = slope / (norm + inner(pull, change * (shortfall != 0)) + TINY)
        if abs(correction) <= LINE_TOLERANCE * length:
            return length - correction
        short, long = (length, long) if slope < 0 else (short, length)
        length = length - correction if short < length - correction < long else (short + long) / 2
    return length
