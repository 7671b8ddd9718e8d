"""The one loss behind the linear estimators: a prediction pays for its distance from an interval.

The interval is [1, inf) or (-inf, -1] for a class, and [y - epsilon, y + epsilon] for a quantity.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastsvm._typing import Floats, Mask


@dataclass(frozen=True)
class Loss:
    """sum(cost * |shortfall|), or sum(cost * shortfall²)."""

    target: Floats
    epsilon: float
    low: Floats
    high: Floats
    cost: Floats
    squared: bool

    @classmethod
    def of_labels(cls, positive: Mask, cost: Floats, squared: bool) -> Self:
        sign = np.where(positive, 1.0, -1.0)
        low, high = np.where(positive, sign, -np.inf), np.where(positive, np.inf, sign)
        return cls(sign, 0.0, low, high, cost, squared)

    @classmethod
    def of_quantities(cls, y: Floats, epsilon: float, cost: Floats, squared: bool) -> Self:
        return cls(y, epsilon, y - epsilon, y + epsilon, cost, squared)

    def times(self, factor: float) -> Self:
        return replace(self, cost=factor * self.cost)

    def shortfall(self, predictions: Floats) -> Floats:
        """How far each prediction must rise to be free of cost."""
        return np.minimum(np.maximum(predictions, self.low), self.high) - predictions

    def value(self, shortfall: Floats) -> float:
        return inner(self.cost, shortfall**2 if self.squared else np.abs(shortfall))

    def dual_value(self, coef: Floats, predictions: Floats | float = 0.0) -> float:
        """A lower bound on the loss of `predictions`, from any feasible coefficients."""
        value = inner(self.target - predictions, coef) - self.epsilon * float(np.abs(coef).sum())
        if self.squared:
            value -= inner(coef, coef / np.where(self.cost > 0, self.cost, 1)) / 4
        return value


def inner(left: Floats, right: Floats) -> float:
    return float(np.vdot(left, right))


def relative_gap(primal: float, dual: float) -> float:
    """A bound on the share of the primal objective that could still be saved."""
    return (primal - dual) / primal if primal else 0.0
