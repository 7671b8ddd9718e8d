"""Predictor-corrector steps for the problem in `crammer_singer.py`, where sweeps crawl.

Each row divides its cost among the classes in positive `shares`. Each class has a positive `slack`,
the distance from its score up to a level above all the row's scores. The path drives the products
of the two to zero, and a step solves one system as large as W has entries.
"""

from itertools import combinations

import numpy as np

from fastsvm._linear.algebra import EPSILON, cholesky, solve_factored, weighted_gram
from fastsvm._linear.central_path import STEP_FRACTION
from fastsvm._linear.crammer_singer import class_losses
from fastsvm._linear.iteration import Iterates
from fastsvm._linear.loss import inner, relative_gap
from fastsvm._typing import Floats, Indices, Matrix

# A path that needs more steps has broken down.
MAX_STEPS = 150


def joint_path(X: Matrix, labels: Indices, cost: Floats) -> Iterates:
    """The best iterate so far, from W = 0."""
    path = _Path(X, labels, cost)
    best = path.weights, np.inf
    for _ in range(MAX_STEPS):
        objective = inner(path.weights, path.weights) / 2
        objective += inner(cost, class_losses(X, path.weights, labels).max(axis=1))
        coef = path.coef(path.shares)
        summed = X.T @ coef
        gap = relative_gap(objective, coef[path.own].sum() - inner(summed, summed) / 2)
        if gap < best[1]:
            best = path.weights, gap
        yield best
        if not np.sum(cost @ (path.shares * path.slacks)) > EPSILON * objective:
            return
        path.advance()


class _Path:
    def __init__(self, X: Matrix, labels: Indices, cost: Floats) -> None:
        n_rows, n_classes = len(labels), labels.max() + 1
        self.X, self.cost, self.own = X, cost[:, None], (np.arange(n_rows), labels)
        self.weights = np.zeros((n_classes, X.shape[1]))
        self.shares = np.full((n_rows, n_classes), 1 / n_classes)
        self.slacks = 3 - class_losses(X, self.weights, labels)

    def coef(self, shares: Floats) -> Floats:
        """The dual coefficients. A label's comes from the others, which is exact at any cost."""
        coef = -self.cost * shares
        coef[self.own] = 0
        coef[self.own] = -coef.sum(axis=1)
        return coef

    def advance(self) -> None:
        products, factor = self.shares * self.slacks, self._normal_factor()
        _, shares, slacks, length = self._direction(factor, np.zeros_like(products))
        reached = inner(self.shares + length * shares, self.slacks + length * slacks)
        goal = (reached / products.sum()) ** 3 * products.mean() - shares * slacks
        weights, shares, slacks, length = self._direction(factor, goal)
        self.weights = self.weights + length * weights
        self.slacks += length * slacks
        self.shares += length * shares
        self.shares /= self.shares.sum(axis=1, keepdims=True)

    def _normal_factor(self) -> Floats:
        mobility = self.shares / self.slacks
        scaled = self.cost * mobility / mobility.sum(axis=1, keepdims=True)
        matrix = np.eye(self.weights.size)
        blocks = matrix.reshape(self.weights.shape * 2)
        for first, second in combinations(range(len(self.weights)), 2):
            gram = weighted_gram(self.X, scaled[:, first] * mobility[:, second])
            blocks[first, :, first] += gram
            blocks[second, :, second] += gram
            blocks[first, :, second] = blocks[second, :, first] = -gram
        return cholesky(matrix)

    def _direction(self, factor: Floats, goal: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Newton's step towards shares * slacks = goal: in W, shares and slacks, and its length."""
        mobility, drift = self.shares / self.slacks, goal / self.slacks - self.shares

        def response(scores: Floats) -> tuple[Floats, Floats]:
            level = np.sum(drift + mobility * scores, axis=1) / mobility.sum(axis=1)
            slacks = level[:, None] - scores
            return drift - mobility * slacks, slacks

        unmoved, _ = response(np.zeros_like(drift))
        imbalance = (self.X.T @ self.coef(self.shares + unmoved)).T - self.weights
        weights = solve_factored(factor, imbalance.ravel()).reshape(self.weights.shape)
        shares, slacks = response(self.X @ weights.T)
        steepest = max(np.max(-shares / self.shares), np.max(-slacks / self.slacks))
        return weights, shares, slacks, STEP_FRACTION / max(steepest, STEP_FRACTION)
