"""The dual problem of an SVM whose kernel is XX', and how good an answer to it is.

maximise    linear'b - epsilon |b|₁ - |X'b|² / 2
subject to  lower ≤ b ≤ upper,  and sum(b[side]) = total for each side
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsvm._linear.algebra import (
    EPSILON,
    SUM_ROUNDING,
    TINY,
    cholesky,
    dense_rows,
    squared_norms,
    weighted_gram,
    with_rows,
)
from fastsvm._typing import Floats, Indices, Matrix

# A squared pivot below this share of its diagonal entry has fewer than three correct digits.
RELIABLE_PIVOT = 1e-12

# A solution has about one free row per column at most, and more where rows repeat.
HEAVY_ROWS_PER_COLUMN = 3


class LowRankSolution(NamedTuple):
    coef: Floats  # b: feasible, and exactly at a bound or at zero where it belongs there
    weights: Floats  # w = X'b, without the cancellation of that sum
    levels: Floats  # for each side, the slope linear - Xw of its free coefficients
    n_iter: int
    converged: bool


@dataclass(frozen=True)
class LowRankProblem:
    """The data of the problem.

    Its primal unknowns, w followed by one level per side, travel together as `primal`. They
    multiply the matrix A = [X, one indicator column per side], which is never formed.
    """

    X: Matrix
    linear: Floats
    lower: Floats
    upper: Floats
    epsilon: float
    sides: Sequence[tuple[slice, float]]

    @property
    def rank(self) -> int:
        return int(self.X.shape[1])

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    def predict(self, primal: Floats) -> Floats:
        """A @ primal."""
        values: Floats = self.X @ primal[: self.rank]
        for (side, _), level in zip(self.sides, primal[self.rank :], strict=True):
            values[side] += level
        return values

    def imbalance(self, coef: Floats, primal: Floats) -> Floats:
        """The residuals of X'b = w and of the sides' sums."""
        excess = [coef[side].sum() - total for side, total in self.sides]
        return np.concatenate([self._transposed @ coef - primal[: self.rank], excess])

    def normal_factor(self, mobility: Floats) -> Floats:
        """The Cholesky factor of A' diag(mobility) A plus the penalty's Hessian."""
        matrix = self._normal_matrix(mobility)
        # A side with no mobile row has no say in its level, which then stays as it is.
        idle = np.flatnonzero(matrix.diagonal() == 0)
        matrix[idle, idle] = 1 / TINY
        factor = cholesky(matrix)
        if np.all(factor.diagonal() ** 2 >= RELIABLE_PIVOT * matrix.diagonal()):
            return factor
        # The free rows have drowned the rest, so they are taken in separately.
        n_heavy = min(HEAVY_ROWS_PER_COLUMN * len(matrix), int(np.count_nonzero(mobility)))
        heavy = np.argpartition(mobility, -n_heavy)[-n_heavy:]
        light = mobility.copy()
        light[heavy] = 0
        rows = np.sqrt(mobility[heavy, None]) * self._rows(heavy)
        matrix = self._normal_matrix(light)
        matrix[idle, idle] = 1 / TINY
        return with_rows(cholesky(matrix), rows)

    def _rows(self, rows: Indices) -> Floats:
        """Some rows of A."""
        spans = (side.indices(len(self.linear)) for side, _ in self.sides)
        indicators = ((start <= rows) & (rows < stop) for start, stop, _ in spans)
        return np.column_stack([dense_rows(self.X, rows), *indicators])

    def _normal_matrix(self, mobility: Floats) -> Floats:
        rank = self.rank
        matrix = np.zeros((rank + len(self.sides),) * 2)
        matrix[:rank, :rank] = weighted_gram(self.X, mobility)
        matrix[range(rank), range(rank)] += 1
        for column, (side, _) in enumerate(self.sides, rank):
            within = np.zeros_like(mobility)
            within[side] = mobility[side]
            matrix[column, :rank] = matrix[:rank, column] = self._transposed @ within
            matrix[column, column] = within.sum()
        return matrix

    def feasible(self, coef: Floats) -> Floats:
        """`coef` within its bounds and with the sides' sums restored, by free rows if they can."""
        coef = np.clip(coef, self.lower, self.upper)
        for side, total in self.sides:
            part, lower, upper = coef[side], self.lower[side], self.upper[side]
            missing = total - part.sum()
            if abs(missing) <= 4 * EPSILON * np.abs(part).sum():
                continue
            room = upper - part if missing > 0 else part - lower
            free_room = np.minimum(room, np.abs(part)) * ((lower < part) & (part < upper))
            room = free_room if free_room.sum() >= abs(missing) else room
            if room.any():
                part += missing * (room / room.sum())
        return np.clip(coef, self.lower, self.upper)

    def slopes(self, coef: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The objective's slope as each coefficient rises and as it falls; ∓inf at a bound."""
        rising = residual - np.where(coef >= 0, self.epsilon, -self.epsilon)
        falling = residual - np.where(coef > 0, self.epsilon, -self.epsilon)
        rising[coef >= self.upper] = -np.inf
        falling[coef <= self.lower] = np.inf
        return rising, falling

    def judge(self, coef: Floats, weights: Floats) -> tuple[float, Floats]:
        """The relative error in the optimality conditions, and the levels that minimise it."""
        rising, falling = self.slopes(coef, self.linear - self.X @ weights)
        levels = np.zeros(len(self.sides))
        for position, (side, _) in enumerate(self.sides):
            ends = np.array([rising[side].max(initial=-np.inf), falling[side].min(initial=np.inf)])
            levels[position] = ends[np.isfinite(ends)].mean() if np.isfinite(ends).any() else 0
            rising[side] -= levels[position]
            falling[side] -= levels[position]
        mismatch = np.abs(self.X @ self._mismatch(coef, weights)).max()
        violation = np.max([rising.max(), -falling.min(), mismatch])
        error = violation / self.slope_scale(weights) if violation else 0.0
        return float(error), levels

    def _mismatch(self, coef: Floats, weights: Floats) -> Floats:
        """The part of X'b - w that the rounding of that sum cannot explain."""
        difference = self._transposed @ coef - weights
        return np.where(np.abs(difference) <= self.sum_rounding(coef), 0, difference)

    def sum_rounding(self, coef: Floats) -> Floats:
        """A bound on the rounding error of each entry of X'b."""
        rounding: Floats = SUM_ROUNDING * self._column_norms * np.sqrt(np.sum(coef**2))
        return rounding

    def slope_scale(self, weights: Floats) -> float:
        """What a slope is small against."""
        if self.linear.any():
            return float(np.abs(self.linear).max())
        # Without a linear term, w = 0 can be optimal, and only its rounding error sets a scale.
        return max(float(np.abs(self.X @ weights).max()), self._slope_noise)

    @cached_property
    def _slope_noise(self) -> float:
        mass = sum(abs(total) for _, total in self.sides)
        return float(EPSILON * mass * np.sum(self._column_norms**2) / len(self.linear))

    @cached_property
    def _column_norms(self) -> Floats:
        return np.sqrt(squared_norms(self._transposed))
