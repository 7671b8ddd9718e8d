"""The dual problem of an SVM whose kernel is XX', and how good an answer to it is.

maximise    linear'b - epsilon |b|₁ - |X'b|² / 2
subject to  lower ≤ b ≤ upper,  and sum(b[side]) = total for each side
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsvm._core.linear.cholesky import weighted_gram
from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.runtime.work_meter import WorkMeter
from fastsvm._interior_point.algebra import (
    EPSILON,
    QR_ROWS,
    SUM_ROUNDING,
    TINY,
    cholesky,
    dense_rows,
    with_rows,
)
from fastsvm._optimality import slopes
from fastsvm._typing import Floats, Indices

# A squared pivot below this share of its diagonal entry has fewer than three correct digits.
RELIABLE_PIVOT = 1e-12

# How many rows of high mobility `normal_factor` adds by QR. A solution has at most about one free
# row per column, or more where rows repeat.
HEAVY_ROWS_PER_COLUMN = 3


class LowRankSolution(NamedTuple):
    """An answer to the problem above."""

    coef: Floats  # b: feasible, and exactly at a bound or at zero where it belongs there
    w: Floats  # w = X'b, without the cancellation of that sum
    multipliers: Floats  # for each side, the slope linear - Xw of its free coefficients
    n_iter: int
    converged: bool  # whether it meets the optimality conditions to some six digits


@dataclass(frozen=True)
class LowRankProblem:
    """The data of the problem above, and the `meter` that counts the work spent on it.

    Its primal unknowns, w followed by one multiplier per side, travel together as `primal`. They
    multiply the matrix A = [X, one indicator column per side], which is never formed. A row's
    `mobility` is how far a Newton step moves its coefficient per unit of slope: large for a free
    row, and near zero for one at a bound.
    """

    X: DesignMatrix
    linear: Floats
    lower: Floats
    upper: Floats
    epsilon: float
    sides: Sequence[tuple[slice, float]]
    meter: WorkMeter

    @property
    def rank(self) -> int:
        return self.X.n_columns

    def times(self, w: Floats) -> Floats:
        """Xw."""
        return self.X.times(w, self.meter)

    def transposed_times(self, coef: Floats) -> Floats:
        """X'b."""
        return self.X.transposed_times(coef, self.meter)

    def predict(self, primal: Floats) -> Floats:
        """A @ primal."""
        values = self.times(primal[: self.rank])
        for (side, _), multiplier in zip(self.sides, primal[self.rank :], strict=True):
            values[side] += multiplier
        return values

    def imbalance(self, coef: Floats, primal: Floats) -> Floats:
        """The residuals of X'b = w and of the sides' sums."""
        excess = [coef[side].sum() - total for side, total in self.sides]
        return np.concatenate([self.transposed_times(coef) - primal[: self.rank], excess])

    def normal_factor(self, mobility: Floats) -> Floats:
        """The Cholesky factor of A' diag(mobility) A plus the penalty's Hessian."""
        factor, diagonal = self._factor(mobility, mobility)
        if np.all(factor.diagonal() ** 2 >= RELIABLE_PIVOT * diagonal):
            return factor
        # The sum has rounded away the rows of low mobility, so the others join by QR instead.
        del factor
        n_heavy = min(HEAVY_ROWS_PER_COLUMN * len(diagonal), int(np.count_nonzero(mobility)))
        heavy = np.argpartition(mobility, -n_heavy)[-n_heavy:]
        light = mobility.copy()
        light[heavy] = 0
        factor, _ = self._factor(light, mobility)
        for start in range(0, len(heavy), QR_ROWS):
            rows = heavy[start : start + QR_ROWS]
            factor = with_rows(factor, np.sqrt(mobility[rows, None]) * self._rows(rows))
        return factor

    def _rows(self, rows: Indices) -> Floats:
        """Some rows of A."""
        spans = (side.indices(len(self.linear)) for side, _ in self.sides)
        indicators = ((start <= rows) & (rows < stop) for start, stop, _ in spans)
        return np.column_stack([dense_rows(self.X, rows), *indicators])

    def _factor(self, mobility: Floats, whole_mobility: Floats) -> tuple[Floats, Floats]:
        """The factor for a part of the mobility, and the diagonal of its matrix."""
        rank, matrix = self.rank, weighted_gram(self.X, mobility, self.meter)
        matrix.flat[:: rank + 1] += 1
        if self.sides:
            gram, matrix = matrix, np.zeros((rank + len(self.sides),) * 2)
            matrix[:rank, :rank] = gram
        for column, (side, _) in enumerate(self.sides, rank):
            within = np.zeros_like(mobility)
            within[side] = mobility[side]
            matrix[:rank, column] = self.transposed_times(within)
            # If no row of a side can move, a huge diagonal entry keeps its multiplier as it is.
            matrix[column, column] = within.sum() if whole_mobility[side].any() else 1 / TINY
        diagonal = matrix.diagonal().copy()
        return cholesky(matrix, self.meter), diagonal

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

    def optimality_error(self, coef: Floats, w: Floats) -> tuple[float, Floats]:
        """The relative error in the optimality conditions, and the multipliers that minimise it."""
        gradient = self.linear - self.times(w)
        rising, falling = slopes(coef, gradient, self.lower, self.upper, self.epsilon)
        multipliers = np.zeros(len(self.sides))
        for position, (side, _) in enumerate(self.sides):
            ends = np.array([rising[side].max(initial=-np.inf), falling[side].min(initial=np.inf)])
            multipliers[position] = ends[np.isfinite(ends)].mean() if np.isfinite(ends).any() else 0
            rising[side] -= multipliers[position]
            falling[side] -= multipliers[position]
        mismatch = np.abs(self.times(self._mismatch(coef, w))).max()
        violation = np.max([rising.max(), -falling.min(), mismatch])
        error = violation / self.slope_scale(w) if violation else 0.0
        return float(error), multipliers

    def _mismatch(self, coef: Floats, w: Floats) -> Floats:
        """The part of X'b - w that the rounding of that sum cannot explain."""
        difference = self.transposed_times(coef) - w
        return np.where(np.abs(difference) <= self.sum_rounding(coef), 0, difference)

    def sum_rounding(self, coef: Floats) -> Floats:
        """A bound on the rounding error of each entry of X'b."""
        rounding: Floats = SUM_ROUNDING * self._column_norms * np.sqrt(np.sum(coef**2))
        return rounding

    def slope_scale(self, w: Floats) -> float:
        """The magnitude against which an error in a slope is measured."""
        if self.linear.any():
            return float(np.abs(self.linear).max())
        # Without a linear term, w = 0 can be optimal, and only its rounding error sets a scale.
        return max(float(np.abs(self.times(w)).max()), self._slope_noise)

    @cached_property
    def _slope_noise(self) -> float:
        mass = sum(abs(total) for _, total in self.sides)
        return float(EPSILON * mass * np.sum(self._column_norms**2) / len(self.linear))

    @cached_property
    def _column_norms(self) -> Floats:
        return np.sqrt(self.X.squared_column_norms(self.meter))
