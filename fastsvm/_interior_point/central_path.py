"""Predictor-corrector steps along the central path of the problem in problem.py.

Mehrotra, "On the implementation of a primal-dual interior point method" (1992). As in Ferris and
Munson, "Interior-point methods for massive support vector machines" (2002), the n coefficients are
eliminated, so that a step solves one system as large as X has columns.
"""

from typing import NamedTuple

import numpy as np

from fastsvm._interior_point.algebra import solve_factored
from fastsvm._interior_point.problem import LowRankProblem
from fastsvm._typing import Floats

# The share of the way to the boundary that a step may go. Going closer leaves some variables so
# near their bounds that the following steps are short.
STEP_FRACTION = 0.99

# Even after a short predictor, a step aims at no more than this share of the present gap.
MAX_CENTRING = 0.3

# The bounds' multipliers start above the slopes by this multiple of their mean size.
PRICE_MARGIN = 3

# A side whose total is this close to an end of its range, relatively, has no interior.
PINNED = 1e-13

# Each Newton step on the free rows gains about as many digits as the path has reached.
POLISH_STEPS = 3


class Step(NamedTuple):
    """A Newton direction, with the changes of slacks and prices relative to their values."""

    primal: Floats  # each field changes CentralPath's field of the same name
    slacks: Floats
    prices: Floats

    def longest(self) -> float:
        """The length at which the first slack or price reaches zero."""
        return 1 / max(-float(self.slacks.min()), -float(self.prices.min()), 0.5)


class CentralPath:
    """An iterate strictly inside the bounds.

    A coefficient is the sum of one piece, or, to make |b| linear, of a negative and a positive
    one. Each piece has two `slacks`, its distances from its low and its high end as shares of its
    width, and for each a multiplier in `prices`. Both have the shape (2 ends, pieces, rows). Two
    slacks keep a piece accurate near either end, and a piece of width zero needs no special care.

    A piece runs from `low` to `high`, over `width`, and `linear` is its term in the objective.
    `primal` is w followed by the sides' multipliers. `_linearise` sets the private fields.
    """

    def __init__(self, problem: LowRankProblem) -> None:
        self.problem = problem
        if problem.epsilon > 0:
            zero = np.zeros_like(problem.lower)
            self.low, self.high = np.stack([problem.lower, zero]), np.stack([zero, problem.upper])
            self.linear = problem.linear + np.array([[problem.epsilon], [-problem.epsilon]])
        else:
            self.low, self.high = np.array([problem.lower]), np.array([problem.upper])
            self.linear = problem.linear[None]
        self.slacks = np.full((2, *self.low.shape), 0.5)
        for side, total in problem.sides:
            self._spread(side, total)
        self.width = self.high - self.low
        self.primal = np.zeros(problem.rank + len(problem.sides))
        self.prices = self._starting_prices()
        self._linearise()

    def _spread(self, side: slice, total: float) -> None:
        """Give all pieces of a side the one share of their width that meets its total."""
        low, high = self.low[:, side], self.high[:, side]
        above, below = total - low.sum(), high.sum() - total
        if above <= PINNED * abs(total):
            high[:] = low
        elif below <= PINNED * abs(total):
            low[:] = high
        else:
            self.slacks[0, :, side] = above / (above + below)
            self.slacks[1, :, side] = below / (above + below)

    def _starting_prices(self) -> Floats:
        """Prices that balance the slopes at w = 0, all well away from zero."""
        slopes = self.linear
        if not slopes.any():
            slopes = self.problem.times(self.problem.transposed_times(self.coef()))
        margin = PRICE_MARGIN * float(np.abs(self.width * slopes).mean()) or 1.0
        scaled = self.width * self.linear
        prices: Floats = np.stack([np.maximum(-scaled, 0), np.maximum(scaled, 0)]) + margin
        return prices

    def coef(self) -> Floats:
        coef: Floats = self._pieces().sum(axis=0)
        return coef

    def _pieces(self) -> Floats:
        pieces: Floats = self.low * self.slacks[1] + self.high * self.slacks[0]
        return pieces

    def _linearise(self) -> None:
        """Factor the Newton system here, and find the predictor: the step that aims at the optimum.

        Per piece, `_slopes` is the objective's derivative by the share of the width.
        `_share_per_slope`, the inverse of the barrier's curvature, is how far a unit of that slope
        moves the piece. `_move_per_slope` is the same move in the units of b.
        """
        self._coef = self.coef()
        self._products = self.slacks * self.prices
        self._slopes = self.width * (self.linear - self.problem.predict(self.primal))
        curvatures = self.prices / self.slacks
        self._share_per_slope = 1 / (curvatures[0] + curvatures[1])
        self._move_per_slope = self.width * self._share_per_slope
        self._factor = self.problem.normal_factor(np.sum(self.width * self._move_per_slope, axis=0))
        self._predictor = self._direction(None)

    def _direction(self, goal: Floats | None) -> Step:
        """Newton's step towards slacks * prices = goal, or towards zero."""
        slopes = self._slopes
        if goal is not None:
            barrier = goal / self.slacks
            slopes = slopes + barrier[0] - barrier[1]
        moved = self._coef + np.sum(self._move_per_slope * slopes, axis=0)
        primal = solve_factored(self._factor, self.problem.imbalance(moved, self.primal))
        shift = self._share_per_slope * slopes - self._move_per_slope * self.problem.predict(primal)
        slacks = shift / self.slacks
        slacks[1] *= -1
        prices = -1 - slacks
        if goal is not None:
            prices += goal / self._products
        return Step(primal, slacks, prices)

    def advance(self) -> None:
        """Take one step. The iterate is left alone if the step is not finite."""
        predictor, products = self._predictor, self._products
        length = min(1, predictor.longest())
        second_order = products * predictor.slacks * predictor.prices
        shrinkage = max(0, 1 - length + length**2 * second_order.sum() / products.sum())
        centring = min(shrinkage**3, MAX_CENTRING)
        step = self._direction(centring * products.mean() - second_order)
        length = min(1, STEP_FRACTION * step.longest())
        if not (length > 0 and np.isfinite(step.primal).all()):
            raise FloatingPointError("The step has overflowed.")
        self.primal = self.primal + length * step.primal
        self.slacks *= 1 + length * step.slacks
        self.prices *= 1 + length * step.prices
        self._linearise()

    def relative_gap(self) -> float:
        """The duality gap against the size of the objective's terms."""
        w = self.primal[: self.problem.rank]
        size = np.abs(self._coef).sum() * self.problem.slope_scale(w)
        return float(self._products.sum() / size) if size else np.inf

    def ends(self) -> Floats:
        """For each piece, -1 or 1 if it is heading for its low or high end, and 0 if it is free.

        Of a slack and its price, the one that the predictor shrinks faster is the one that
        vanishes. Unlike a threshold on either, this does not depend on units.
        """
        vanishing = self._predictor.slacks < -0.5
        return np.where(self.width > 0, 1.0 * vanishing[1] - vanishing[0], -1)

    def snapped(self) -> Floats:
        """The coefficients, with each piece that is heading for an end put there."""
        ends = self.ends()
        pieces = np.select([ends < 0, ends > 0], [self.low, self.high], self._pieces())
        coef: Floats = pieces.sum(axis=0)
        return coef

    def polished(self) -> tuple[Floats, Floats]:
        """Snapped coefficients and w, with the free rows moved to where their slopes are equal."""
        problem, coef, primal = self.problem, self.snapped(), self.primal
        mobilities = self.width * self._move_per_slope * (self.ends() == 0)
        mobility = mobilities.sum(axis=0)
        linear = np.take_along_axis(self.linear, mobilities.argmax(axis=0)[None], axis=0)[0]
        factor = problem.normal_factor(mobility)
        slope = linear - problem.predict(primal)
        for _ in range(POLISH_STEPS):
            step = solve_factored(factor, problem.imbalance(coef + mobility * slope, primal))
            coef += mobility * (slope - problem.predict(step))
            primal = primal + step
            # The slopes are equal now. Recomputed, their rounding errors would be amplified.
            slope[:] = 0
        w = primal[: problem.rank]
        # Without a linear term nothing else sets a scale, so noise would pass for a poor answer.
        if not problem.linear.any() and np.all(np.abs(w) <= problem.sum_rounding(coef)):
            w = np.zeros_like(w)
        return problem.feasible(coef), w
