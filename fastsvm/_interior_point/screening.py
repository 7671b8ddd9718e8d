"""Solve a tall low-rank problem through the few rows that lie near its margin.

Portnoy and Koenker, "The Gaussian hare and the Laplacian tortoise" (1997). A sample's solution says
where the coefficients of the far rows belong. Those rows are merged into a few, the small problem
is solved, and the rows that turn out to be misplaced count as near in all later rounds.
The *band* is the rows nearest the margin, which the small problem keeps as they are.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._interior_point.problem import LowRankProblem, LowRankSolution
from fastsvm._typing import Floats, Indices, Mask, Matrix

# The sample's size, as a share of the band's. A second round mends what a small sample gets wrong.
SAMPLE_SHARE = 0.5

# The shares of all rows at which screening is not worth starting, and not worth continuing.
MAX_BAND_SHARE = 1 / 3
MAX_NEAR_SHARE = 1 / 2

# On fewer rows a step's time is mostly overhead, which every round would pay again.
MIN_ROWS = 10_000

# Rows that keep changing places are tied on the margin, and the whole problem is quicker.
MAX_ROUNDS = 5

# A guess that misplaces few rows needs less of a band: this many rows for each, but no less than
# this share of the first band.
ROWS_PER_MISPLACED = 16
MIN_WIDTH_SHARE = 1 / 8


def screened(
    problem: LowRankProblem, solve: Callable[[LowRankProblem], LowRankSolution]
) -> LowRankSolution | None:
    """A candidate solution from `solve` on smaller problems, or None if that does not pay."""
    n_rows = len(problem.linear)
    # This size balances the sample's cost against that of the band which its error leaves open.
    band = int((n_rows * problem.rank) ** (2 / 3))
    if n_rows < MIN_ROWS or not 0 < band < MAX_BAND_SHARE * n_rows:
        return None
    solution = solve(_sample(problem, int(SAMPLE_SHARE * band)))
    once_misplaced = np.zeros(n_rows, dtype=bool)
    guess, distance = _placement(problem, solution)
    width = band
    for _ in range(MAX_ROUNDS):
        near = once_misplaced.copy()
        near[np.argpartition(distance, min(width, n_rows - 1))[:width]] = True
        if not solution.converged or near.mean() > MAX_NEAR_SHARE:
            break
        small, rows = _merged(problem, near, guess)
        solution = solve(small)
        placed, new_distance = _placement(problem, solution)
        misplaced = ~near & (placed != guess)
        if not misplaced.any():
            guess[near] = solution.coef[near[rows]]
            return solution._replace(coef=problem.feasible(guess))
        if misplaced.sum() > width:  # the band was too narrow, and the old guess is the better one
            width = max(2 * width, band)
        else:
            once_misplaced |= misplaced
            guess, distance = placed, new_distance
            needed = max(ROWS_PER_MISPLACED * misplaced.sum(), MIN_WIDTH_SHARE * band)
            width = min(width, int(needed))
    return None


def _placement(problem: LowRankProblem, solution: LowRankSolution) -> tuple[Floats, Floats]:
    """Per row: the bound (or zero) that its slope points to, and its distance from the margin."""
    slope = problem.linear - problem.predict(np.concatenate([solution.w, solution.multipliers]))
    beyond = np.abs(slope) - problem.epsilon
    place = np.where(slope > 0, problem.upper, problem.lower) * (beyond > 0)
    return place, np.where(problem.lower < problem.upper, np.abs(beyond), np.inf)


def _sample(problem: LowRankProblem, size: int) -> LowRankProblem:
    """Some rows, with their bounds scaled up to stand for all."""
    n_rows = len(problem.linear)
    rows = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
    lower, upper = (bound[rows] * n_rows / size for bound in (problem.lower, problem.upper))
    return _part(problem, rows, problem.X.stored[rows], problem.linear[rows], lower, upper)


def _merged(problem: LowRankProblem, near: Mask, guess: Floats) -> tuple[LowRankProblem, Indices]:
    """A problem of the near rows and the far rows' means, and the rows that they stand in for.

    There is one weighted mean for each side and sign. It is bounded by its members' total, not
    fixed at it, so that a wrong guess does not throw the solution far off.
    """
    side_of = np.zeros(len(near), dtype=np.intp)
    for position, (side, _) in enumerate(problem.sides):
        side_of[side] = position
    members = np.flatnonzero(~near & (guess != 0))
    kinds = 2 * side_of[members] + (guess[members] > 0)
    _, firsts, group = np.unique(kinds, return_index=True, return_inverse=True)
    totals = np.bincount(group, guess[members])
    # A mean takes the place of its first member, which keeps each side in one piece.
    kept, leaders = np.flatnonzero(near), members[firsts]
    rows = np.sort(np.concatenate([kept, leaders]))
    linear, lower, upper = problem.linear[rows], problem.lower[rows], problem.upper[rows]
    slots, means = np.searchsorted(rows, leaders), np.empty((len(leaders), problem.rank))
    for kind, slot in enumerate(slots):
        shares = np.zeros(len(near))
        shares[members] = guess[members] / totals[kind] * (group == kind)
        means[kind], linear[slot] = problem.transposed_times(shares), shares @ problem.linear
    lower[slots], upper[slots] = np.minimum(totals, 0), np.maximum(totals, 0)
    stored = problem.X.stored[rows].astype(np.float64, copy=False)
    means = means[:, : stored.shape[1]]
    if sp.issparse(stored):
        order = np.arange(len(rows))
        order[slots] = len(rows) + np.arange(len(slots))
        stored = sp.vstack([stored, sp.csr_array(means)], "csr")[order]
    else:
        stored[slots] = means
    return _part(problem, rows, stored, linear, lower, upper), rows


def _part(
    problem: LowRankProblem,
    rows: Indices,
    stored: Matrix,
    linear: Floats,
    lower: Floats,
    upper: Floats,
) -> LowRankProblem:
    """A problem with these data in the places of `rows`."""
    spans = ((side.indices(len(problem.linear))[:2], total) for side, total in problem.sides)
    sides = [(slice(*np.searchsorted(rows, span).tolist()), total) for span, total in spans]
    X = DesignMatrix(stored, problem.X.constant)
    return replace(problem, X=X, linear=linear, lower=lower, upper=upper, sides=sides)
