"""A proximal Newton method for  minimise |w|₁ + sum(cost * shortfall(Xw)²).

Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression" (2012). Each iteration
minimises the penalty plus the loss's local quadratic by coordinate descent, over the columns in
use and those that most want to be.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from fastsvm._core.coordinate_sweeps import lasso_sweep
from fastsvm._linear.algebra import (
    TINY,
    cholesky,
    compact,
    solve_factored,
    squared_norms,
    to_csr,
    weighted_gram,
)
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import Loss, inner, relative_gap
from fastsvm._typing import Floats, Indices, Matrix

# Under a huge C the steps from w = 0 are tiny, so C is approached in stages. The first has at most
# this gradient per row, and each ends at this gap, when C grows by this factor.
FIRST_PULL = 10
STAGE_GAP = 0.3
STAGE_GROWTH = 10

# The working set may double in each iteration, and may always take this many new columns.
MIN_NEWCOMERS = 100

# The sweeps of one iteration end when they have cut the violation to this share, or at this count.
SWEEP_TOLERANCE = 0.03
MAX_SWEEPS = 100

# Sweeps crawl on correlated columns. So after each run of this many, the weights in use are solved
# for together, if they are few enough.
SWEEPS_PER_SOLVE = 10
MAX_SOLVED = 400

# Keeps rounding errors from moving the weights along a direction in which the objective is flat.
DAMPING = 1e-8

# The line search bisects to this relative accuracy, in at most this many steps.
LINE_TOLERANCE = 1e-3
MAX_HALVINGS = 60


def proximal_newton(
    X: Matrix, loss: Loss, rng: np.random.Generator, checkpoint: Callable[[float], None]
) -> Iterates:
    """Iterates from w = 0."""
    weights, predictions = np.zeros(X.shape[1]), np.zeros(X.shape[0])
    pull = np.abs(X.T @ (2 * loss.cost * loss.shortfall(predictions))).max()
    share = min(1, FIRST_PULL * np.count_nonzero(loss.cost) / pull)
    while True:
        shortfall = loss.shortfall(predictions)
        gradient = -(X.T @ (2 * loss.cost * shortfall))
        gap = _gap(loss, weights, shortfall, gradient)
        yield weights, gap
        if share < 1 and _gap(loss.times(share), weights, shortfall, share * gradient) < STAGE_GAP:
            share = min(1, STAGE_GROWTH * share)
        stage, gradient = loss.times(share), share * gradient
        columns = _working_set(weights, gradient)
        block = X if len(columns) == X.shape[1] else X[:, columns]
        root = _hessian_root(block, 2 * stage.cost * (shortfall != 0))
        start = weights[columns]
        step = _lasso(root, gradient[columns], start, rng, partial(checkpoint, gap)) - start
        length = _line_search(stage, start, step, predictions, block @ step)
        if not length:
            return
        weights[columns] += length * step
        predictions = block @ weights[columns]


def _gap(loss: Loss, weights: Floats, shortfall: Floats, gradient: Floats) -> float:
    coef = 2 * loss.cost * shortfall / max(1, np.abs(gradient).max())
    return relative_gap(np.abs(weights).sum() + loss.value(shortfall), loss.dual_value(coef))


def _working_set(weights: Floats, gradient: Floats) -> Indices:
    used = np.flatnonzero(weights)
    wanting = np.flatnonzero((weights == 0) & (np.abs(gradient) > 1))
    keenest = np.argsort(-np.abs(gradient[wanting]))[: max(len(used), MIN_NEWCOMERS)]
    return np.union1d(used, wanting[keenest])


def _hessian_root(X: Matrix, curvature: Floats) -> Matrix:
    """A in CSC form with A'A = X' diag(curvature) X, with as few entries as is cheap to get."""
    paying = np.flatnonzero(curvature)
    if X.shape[1] ** 2 < X.size * len(paying) / len(curvature):
        return to_csr(cholesky(weighted_gram(X, curvature)).T).T
    return sp.csc_array(X[paying] * np.sqrt(curvature[paying, None]))


def _lasso(
    A: Matrix,
    gradient: Floats,
    start: Floats,
    rng: np.random.Generator,
    checkpoint: Callable[[], None],
) -> Floats:
    """Roughly the w = start + d that minimises gradient'd + |Ad|² / 2 + |w|₁."""
    weights, image, order = start.copy(), np.zeros(A.shape[0]), np.arange(len(start))
    curvature = np.maximum(squared_norms(A.T), TINY)
    goal = None
    for sweep in range(1, MAX_SWEEPS + 1):
        checkpoint()
        rng.shuffle(order)
        worst = lasso_sweep(A.data, A.indices, A.indptr, order, gradient, curvature, weights, image)
        goal = goal or SWEEP_TOLERANCE * worst
        if worst <= goal:
            break
        if sweep % SWEEPS_PER_SOLVE == 0 and 0 < np.count_nonzero(weights) <= MAX_SOLVED:
            used = np.flatnonzero(weights)
            block = A[:, used]
            hessian = weighted_gram(compact(block.tocsr()), np.ones(len(image)))
            settled = _keeping_signs(hessian, gradient[used] + block.T @ image, weights[used])
            image += block @ (settled - weights[used])
            weights[used] = settled
    return weights


def _keeping_signs(hessian: Floats, gradient: Floats, start: Floats) -> Floats:
    """Newton steps on a quadratic plus |w|₁. A weight that reaches zero stays there."""
    weights, damped = start.copy(), hessian + np.diag(DAMPING * hessian.diagonal())
    while len(used := np.flatnonzero(weights)):
        slope = gradient + hessian @ (weights - start) + np.sign(start)
        step = -solve_factored(cholesky(damped[np.ix_(used, used)]), slope[used])
        approach = -step / weights[used]
        first = approach.argmax()
        weights[used] += step / max(approach[first], 1)
        if approach[first] < 1:
            break
        weights[used[first]] = 0
    return weights


def _line_search(
    loss: Loss, weights: Floats, step: Floats, predictions: Floats, change: Floats
) -> float:
    """The whole step if it lowers the objective, else the best length, which may be 0."""
    before = loss.shortfall(predictions)

    def helps(length: float) -> bool:
        after = loss.shortfall(predictions + length * change)
        # Summed as differences, since the last gains are below the objective's own rounding.
        drop = np.where(before * after > 0, length * change, before - after)
        gain = inner(loss.cost * drop, before + after)
        return bool(gain > np.sum(np.abs(weights + length * step) - np.abs(weights)))

    if helps(1):
        return 1
    short, long = 0.0, 1.0
    for _ in range(MAX_HALVINGS):
        middle = (short + long) / 2
        push = 2 * inner(loss.cost * change, loss.shortfall(predictions + middle * change))
        is_short = inner(np.sign(weights + middle * step), step) < push
        short, long = (middle, long) if is_short else (short, middle)
        # Ending just past the minimum makes the row that blocks the way part of the next Hessian.
        if long - short < LINE_TOLERANCE * long and helps(long):
            return long
    return 0.0
