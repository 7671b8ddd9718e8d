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
from fastsvm._linear.algebra import TINY, cholesky, squared_norms, to_csr, weighted_gram
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import Loss, inner, relative_gap
from fastsvm._typing import Floats, Indices, Matrix

# The working set may double in each iteration, and may always take this many new columns.
MIN_NEWCOMERS = 100

# The sweeps of one iteration end when they have cut the violation to this share, or at this count.
SWEEP_TOLERANCE = 0.03
MAX_SWEEPS = 1000

# A step is halved at most this often in search of a lower objective.
MAX_HALVINGS = 50


def proximal_newton(
    X: Matrix, loss: Loss, rng: np.random.Generator, checkpoint: Callable[[float], None]
) -> Iterates:
    """Iterates from w = 0."""
    weights, predictions = np.zeros(X.shape[1]), np.zeros(X.shape[0])
    while True:
        shortfall = loss.shortfall(predictions)
        coef = 2 * loss.cost * shortfall
        gradient = -(X.T @ coef)
        objective = np.abs(weights).sum() + loss.value(shortfall)
        gap = relative_gap(objective, loss.dual_value(coef / max(1, np.abs(gradient).max())))
        yield weights, gap
        columns = _working_set(weights, gradient)
        block = X if len(columns) == X.shape[1] else X[:, columns]
        root = _hessian_root(block, 2 * loss.cost * (shortfall != 0))
        start = weights[columns]
        step = _lasso(root, gradient[columns], start, rng, partial(checkpoint, gap)) - start
        length = _backtrack(loss, start, step, predictions, block @ step)
        if not length:
            return
        weights[columns] += length * step
        predictions = block @ weights[columns]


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
    for _ in range(MAX_SWEEPS):
        checkpoint()
        rng.shuffle(order)
        worst = lasso_sweep(A.data, A.indices, A.indptr, order, gradient, curvature, weights, image)
        goal = goal or SWEEP_TOLERANCE * worst
        if worst <= goal:
            break
    return weights


def _backtrack(
    loss: Loss, weights: Floats, step: Floats, predictions: Floats, change: Floats
) -> float:
    """The first of 1, 1/2, 1/4, ... that lowers the objective, or 0."""
    before = loss.shortfall(predictions)
    for length in 0.5 ** np.arange(MAX_HALVINGS):
        after = loss.shortfall(predictions + length * change)
        # Summed as differences, since the last gains are below the objective's own rounding.
        drop = np.where(before * after > 0, length * change, before - after)
        gain = inner(loss.cost * drop, before + after)
        if gain > np.sum(np.abs(weights + length * step) - np.abs(weights)):
            return float(length)
    return 0.0
