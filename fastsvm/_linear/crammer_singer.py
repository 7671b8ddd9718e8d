"""The joint multiclass SVM of Crammer and Singer (2001), with X in CSR form.

    minimise  |W|² / 2 + sum over rows of cost * max over classes k of
              (w_k - w_label)'x + (k != label)

It is solved in the dual, one row's coefficients at a time: Keerthi, Sundararajan, Chang, Hsieh and
Lin, "A sequential dual method for large scale multi-class linear SVMs" (2008).
"""

from collections.abc import Callable

import numpy as np

from fastsvm._core.coordinate_sweeps import crammer_singer_sweep
from fastsvm._linear.algebra import squared_norms
from fastsvm._linear.dual_descent import SPENT, shuffles
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import inner, relative_gap
from fastsvm._typing import Floats, Indices, Matrix

# A row whose share of the gap is this small against its loss is at its optimum.
ROUNDING = 1e-12


def class_losses(X: Matrix, weights: Floats, labels: Indices) -> Floats:
    """What each row would pay for each class. It pays the largest."""
    own = np.arange(len(labels)), labels
    losses: Floats = X @ weights.T
    losses += 1 - losses[own][:, None]
    losses[own] = 0
    return losses


def crammer_singer(
    X: Matrix,
    labels: Indices,
    cost: Floats,
    rng: np.random.Generator,
    checkpoint: Callable[[float], None],
) -> Iterates:
    """Iterates from W = 0, with one row of weights per class."""
    n_rows, n_classes = len(labels), labels.max() + 1
    coef, weights = np.zeros((n_rows, n_classes)), np.zeros((n_classes, X.shape[1]))
    own, scratch, norms = (np.arange(n_rows), labels), np.empty(n_classes), squared_norms(X)
    cost = np.where(norms > 0, cost, 0)  # no weights can change the loss of an empty row
    while True:
        losses = class_losses(X, weights, labels)
        worst, penalty = losses.max(axis=1), inner(weights, weights) / 2
        objective = penalty + inner(cost, worst)
        gap = relative_gap(objective, coef[own].sum() - penalty)
        yield weights, gap
        row_gaps = cost * worst + np.einsum("ik,ik->i", coef, losses)
        is_free = np.count_nonzero(coef < 0, axis=1) > 1
        movable = np.flatnonzero((row_gaps > ROUNDING * cost * worst) | is_free)
        for order in shuffles(movable, n_rows, rng):
            checkpoint(gap)
            gain = crammer_singer_sweep(
                X.data, X.indices, X.indptr, order, labels, cost, norms, coef, weights, scratch
            )
            if gain <= SPENT * gap**2 * objective:
                break
