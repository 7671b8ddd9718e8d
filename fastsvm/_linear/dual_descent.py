"""Dual coordinate descent for  minimise |w|² / 2 + loss(Xw),  with X in CSR form.

Hsieh, Chang, Lin, Keerthi and Sundararajan, "A dual coordinate descent method for large-scale
linear SVM" (2008). An iteration measures the duality gap on all rows, then sweeps the rows that
can move.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fastsvm._core.coordinate_sweeps import dual_sweep
from fastsvm._linear.algebra import TINY
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import Loss, inner, relative_gap
from fastsvm._typing import Floats, Indices, Matrix

# Once a sweep gains less than this share of the gap, it is time to look at the other rows again.
SPENT = 1e-2

# An iteration visits at most this many rows per row of X; on small data, enough to pay its way.
VISITS_PER_ROW = 5
MIN_VISITS = 20_000


def shuffles(rows: Indices, n_rows: int, rng: np.random.Generator) -> Iterator[Indices]:
    """The orders of one iteration's sweeps."""
    for _ in range(max(VISITS_PER_ROW * n_rows, MIN_VISITS) // max(len(rows), 1)):
        rng.shuffle(rows)
        yield rows


def dual_descent(
    X: Matrix,
    norms: Floats,
    loss: Loss,
    rng: np.random.Generator,
    checkpoint: Callable[[float], None],
) -> Iterates:
    """Iterates from w = 0. `norms` are the rows' squared lengths."""
    coef, weights = np.zeros(X.shape[0]), np.zeros(X.shape[1])
    bound = np.where(loss.cost > 0, np.inf, 0) if loss.squared else loss.cost
    curvature = norms + (0.5 / loss.cost if loss.squared else TINY)
    shortfall = loss.shortfall(np.zeros_like(coef))
    while True:
        penalty = inner(weights, weights) / 2
        objective = penalty + loss.value(shortfall)
        gap = relative_gap(objective, loss.dual_value(coef) - penalty)
        yield weights, gap
        is_settled = coef == np.where(shortfall == 0, 0, np.copysign(bound, shortfall))
        for order in shuffles(np.flatnonzero(~is_settled), len(coef), rng):
            checkpoint(gap)
            gain = dual_sweep(
                X.data, X.indices, X.indptr, order,
                loss.low, loss.high, bound, norms, curvature, coef, weights,
            )  # fmt: skip
            if gain <= SPENT * gap * objective * (1 if loss.squared else gap):
                break
        shortfall = loss.shortfall(X @ weights)
