"""Predictor-corrector steps for the joint multiclass SVM of Crammer and Singer (2001).

    minimise  |W|² / 2 + sum over rows of cost * max over classes k of
              (w_k - w_label)'x + (k != label)

Each row divides its cost among the classes in positive `shares`. Each class has a positive `slack`,
the distance from its score up to a ceiling above all the row's scores. The path drives the products
of the two to zero, and a step solves one system as large as W has entries.
"""

from contextlib import suppress
from itertools import combinations

import numpy as np

from fastsvm._core.linear.cholesky import weighted_gram
from fastsvm._core.linear.linear_problem import LinearProblem
from fastsvm._core.linear.losses import CrammerSingerLoss
from fastsvm._interior_point.algebra import EPSILON, cholesky, solve_factored
from fastsvm._interior_point.central_path import STEP_FRACTION
from fastsvm._typing import Floats

# A path that needs more steps has broken down.
MAX_STEPS = 150

# The path goes on to this share of `tol`, since its last steps gain digits quickly.
AIM = 1e-2


def follow_joint_path(problem: LinearProblem, max_iter: int) -> None:
    """Offer the path's points to the problem until it is solved or has had `max_iter` steps."""
    path = _Path(problem)
    with suppress(FloatingPointError):
        for _ in range(min(MAX_STEPS, max_iter - problem.n_iter)):
            path.advance()
            problem.n_iter += 1
            problem.offer(path.w, path.coef(path.shares))
            if problem.duality_gap() <= AIM * problem.tol and problem.prove() <= problem.tol:
                return
            if not np.sum(path.cost * path.shares * path.slacks) > EPSILON * problem.upper:
                return


class _Path:
    """A point on the way to the minimum.

    Attributes
    ----------
    X, meter : the problem's.
    w : the weights, of shape (classes, columns).
    shares, slacks : as above, of shape (rows, classes).
    cost : each row's, as a column.
    own : the index of each row's label in `shares` and `slacks`.
    """

    def __init__(self, problem: LinearProblem) -> None:
        self.X, self.meter = problem.X, problem.meter
        assert isinstance(problem.loss, CrammerSingerLoss)
        labels, cost = problem.loss.as_arrays()
        n_rows, n_classes = len(labels), problem.loss.n_outputs
        self.cost, self.own = cost[:, None], (np.arange(n_rows), labels)
        self.w = np.zeros((n_classes, self.X.n_columns))
        self.shares = np.full((n_rows, n_classes), 1 / n_classes)
        self.slacks = np.full_like(self.shares, 2)
        self.slacks[self.own] = 3

    def coef(self, shares: Floats) -> Floats:
        """The dual coefficients. A label's comes from the others, which is exact at any cost."""
        coef = -self.cost * shares
        coef[self.own] = 0
        coef[self.own] = -coef.sum(axis=1)
        return coef

    def advance(self) -> None:
        products, factor = self.shares * self.slacks, self._normal_factor()
        _, shares, slacks, length = self._direction(factor, np.zeros_like(products))
        reached = np.vdot(self.shares + length * shares, self.slacks + length * slacks)
        goal = (reached / products.sum()) ** 3 * products.mean() - shares * slacks
        w, shares, slacks, length = self._direction(factor, goal)
        self.w = self.w + length * w
        self.slacks += length * slacks
        self.shares += length * shares
        self.shares /= self.shares.sum(axis=1, keepdims=True)

    def _normal_factor(self) -> Floats:
        mobility = self.shares / self.slacks
        scaled = self.cost * mobility / mobility.sum(axis=1, keepdims=True)
        matrix = np.eye(self.w.size)
        blocks = matrix.reshape(self.w.shape * 2)
        is_upper = np.tri(self.X.n_columns, dtype=bool).T
        for first, second in combinations(range(len(self.w)), 2):
            gram = weighted_gram(self.X, scaled[:, first] * mobility[:, second], self.meter)
            gram = np.where(is_upper, gram, gram.T)
            blocks[first, :, first] += gram
            blocks[second, :, second] += gram
            blocks[first, :, second] = blocks[second, :, first] = -gram
        return cholesky(matrix, self.meter)

    def _direction(self, factor: Floats, goal: Floats) -> tuple[Floats, Floats, Floats, float]:
        """Newton's step towards shares * slacks = goal: in W, shares and slacks, and its length."""
        mobility, drift = self.shares / self.slacks, goal / self.slacks - self.shares

        def response(scores: Floats) -> tuple[Floats, Floats]:
            ceiling = np.sum(drift + mobility * scores, axis=1) / mobility.sum(axis=1)
            slacks = ceiling[:, None] - scores
            return drift - mobility * slacks, slacks

        unmoved, _ = response(np.zeros_like(drift))
        by_class = self.coef(self.shares + unmoved).T.copy()
        imbalance = [self.X.transposed_times(coef, self.meter) for coef in by_class] - self.w
        w = solve_factored(factor, imbalance.ravel()).reshape(self.w.shape)
        shares, slacks = response(np.column_stack([self.X.times(row, self.meter) for row in w]))
        steepest = max(np.max(-shares / self.shares), np.max(-slacks / self.slacks))
        return w, shares, slacks, STEP_FRACTION / max(steepest, STEP_FRACTION)
