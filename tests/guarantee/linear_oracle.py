"""Looks for weights that beat a fitted LinearSVC or LinearSVR.

Any weights are feasible, so a lower objective proves a miss, however it was found. The converse
does not hold: a gap that the search cannot close goes unseen.
"""

from typing import NamedTuple

import numpy as np
from guarantee.kernel_oracle import extended
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from sklearn.base import is_regressor

# Of the largest target. The manual counts a smaller miss as rounding, for the hinge-type losses.
NEGLIGIBLE = 1e-10

# The widths of a rounded corner, as shares of the typical loss or weight.
SMOOTHINGS = [1e-2, 1e-3, 1e-4]
STEPS_PER_SMOOTHING = 25


class Objective(NamedTuple):
    """penalty(W) + sum_i cost_i * max_p(offsets_ip + slopes_ip @ W @ x_i) ** power

    Every loss is the largest of a few affine pieces. W has a row per score.
    """

    X: np.ndarray  # with the intercept's constant column
    cost: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray
    power: int
    is_l1: bool

    def pieces(self, W):
        return self.offsets + np.einsum("ips,is->ip", self.slopes, self.X @ W.T)

    def value(self, W, forgiven=0.0):
        W = extended(W)
        losses = np.maximum(self.pieces(W).max(axis=1) - forgiven, 0) ** self.power
        return self.cost @ losses + (np.abs(W).sum() if self.is_l1 else np.square(W).sum() / 2)

    def smoothed(self, W, loss_width, weight_width):
        """The value and the gradient, with log-sum-exp for max and a hyperbola for |w|."""
        pieces = self.pieces(W)
        largest = pieces.max(axis=1)
        shares = np.exp((pieces - largest[:, None]) / loss_width)
        totals = shares.sum(axis=1)
        losses = largest + loss_width * np.log(totals)
        pull = self.cost * self.power * losses ** (self.power - 1) / totals
        gradient = np.einsum("i,ip,ips->si", pull, shares, self.slopes) @ self.X
        value = self.cost @ losses**self.power
        if self.is_l1:
            lengths = np.hypot(W, weight_width)
            return value + lengths.sum(), gradient + W / lengths
        return value + np.square(W).sum() / 2, gradient + W


def avoidable_share(model, X, y, sample_weight=None, rival=None):
    """The largest share of a problem's objective that the search, or a rival model, saves."""
    shares = []
    for scores, objective in _problems(model, X, y, sample_weight):
        W = _weights(model)[scores]
        rivals = [0 * W, *_descents(objective, W.astype(float))]
        rivals += [] if rival is None else [_weights(rival)[scores]]
        largest_target = np.abs(y).max() if is_regressor(model) else 1
        value = objective.value(W, NEGLIGIBLE * largest_target if objective.power == 1 else 0)
        best = min(objective.value(other) for other in rivals if np.isfinite(other).all())
        shares.append(float((value - best) / value) if value else 0.0)
    return max(shares)


def _weights(model):
    coef = np.atleast_2d(extended(model.coef_))
    if not model.fit_intercept:
        return coef
    return np.column_stack([coef, extended(model.intercept_) / model.intercept_scaling])


def _problems(model, X, y, sample_weight):
    """Yields the rows of `coef_` that each problem decides, and its objective."""
    X, n_rows = extended(X), len(y)
    if model.fit_intercept:
        X = np.column_stack([X, np.full(n_rows, model.intercept_scaling)])
    cost = model.C * (np.ones(n_rows) if sample_weight is None else sample_weight)
    power = 2 if model.loss.startswith("squared") else 1
    if is_regressor(model):
        offsets = np.outer(extended(y), [0, 1, -1]) - model.epsilon * np.array([0, 1, 1])
        slopes = np.tile([[0.0], [-1], [1]], (n_rows, 1, 1))
        yield [0], Objective(X, cost, offsets, slopes, power, is_l1=False)
        return

    labels, n_classes = np.searchsorted(model.classes_, y), len(model.classes_)
    factors = np.array([(model.class_weight or {}).get(label, 1) for label in y])
    if model.multi_class == "crammer_singer":
        if n_classes > 2:
            own = np.eye(n_classes)[labels]
            slopes = np.eye(n_classes) - own[:, None, :]
            yield slice(None), Objective(X, cost * factors, 1 - own, slopes, 1, is_l1=False)
            return
        cost, power = 2 * cost, 1  # coef_ is the difference of two opposite rows
    for score, label in enumerate([1] if n_classes == 2 else range(n_classes)):
        is_positive = labels == label
        weighted = cost * np.where(is_positive | (n_classes == 2), factors, 1)
        slopes = np.outer(np.where(is_positive, 1.0, -1.0), [0, -1])[:, :, None]
        offsets = np.tile([0.0, 1.0], (n_rows, 1))
        yield [score], Objective(X, weighted, offsets, slopes, power, model.penalty == "l1")


def _descents(objective, W):
    """Yields where L-BFGS gets from W on ever less smoothed objectives."""
    value = float(objective.value(W))
    if not (value and objective.cost.any()):
        return
    objective = objective._replace(
        X=objective.X.astype(float), offsets=objective.offsets.astype(float)
    )
    loss = (value / objective.cost.sum()) ** (1 / objective.power)

    # In these coordinates a unit step changes the objective by about its value, whatever X's scale.
    weighted = objective.X * np.sqrt(objective.cost / objective.cost.sum())[:, None] / loss
    identity = np.eye(W.shape[1])
    penalty = identity / (value if objective.is_l1 else np.sqrt(value))
    basis = solve_triangular(np.linalg.qr(np.vstack([weighted, penalty]), mode="r"), identity)

    def moved(step):
        return W + step.reshape(W.shape) @ basis.T

    def relative(step, smoothing):
        widths = smoothing * loss, smoothing * value / W.size
        smooth, gradient = objective.smoothed(moved(step), *widths)
        return smooth / value, (gradient @ basis).ravel() / value

    step, options = np.zeros(W.size), {"maxfun": STEPS_PER_SMOOTHING, "ftol": 0, "gtol": 0}
    for smoothing in SMOOTHINGS:
        step = minimize(relative, step, (smoothing,), "L-BFGS-B", jac=True, options=options).x
        yield moved(step)
