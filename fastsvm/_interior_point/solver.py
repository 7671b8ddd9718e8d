"""An interior-point method for SVMs whose kernel XX' has low rank.

    maximise    linear'b - epsilon |b|₁ - |X'b|² / 2
    subject to  lower ≤ b ≤ upper,  and sum(b[side]) = total for each side

It follows the central path (Mehrotra 1992; Ferris and Munson 2002) until it can tell which
coefficients end at a bound, and then solves for the others. The number of steps hardly depends on
the bounds or on the columns' scales.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.runtime.thread_team import check_cancelled
from fastsvm._core.runtime.work_meter import WorkMeter
from fastsvm._inputs.storage import compact
from fastsvm._interior_point.central_path import CentralPath
from fastsvm._interior_point.problem import LowRankProblem, LowRankSolution
from fastsvm._interior_point.screening import screened
from fastsvm._runtime.serial_blas import serial_blas
from fastsvm._typing import Floats, Matrix

__all__ = ["LowRankSolution", "solve_low_rank"]

# A path takes 10 to 80 steps, and has broken down if it needs the first number. The second leaves
# room for all the paths that screening may follow.
MAX_STEPS = 150
MAX_ITER = 1000

# Relative duality gaps. Below the first, it is worth *polishing*: putting coefficients on their
# bounds and solving for the free ones. At the second, float64 has no digits left.
POLISH_GAP = 1e-6
FINAL_GAP = 1e-20

# Below POLISH_GAP a sound path gains digits at every step. One that fails this often to halve its
# least gap is stopped.
MAX_STALLS = 10

# Relative errors in the optimality conditions: the first ends the search, the second is still
# reported as converged, and beyond the third a polished point is worse than the path's own.
EXACT = 1e-11
CONVERGED = 1e-6
USABLE = 1e-2


def solve_low_rank(
    X: Matrix,
    linear: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    sides: Sequence[tuple[slice, float]],
    *,
    max_iter: int = MAX_ITER,
    on_step: Callable[[float], object] = lambda duality_gap: None,
) -> LowRankSolution:
    """Solve the problem above for an array, CSR matrix or `DesignMatrix`, in the type that it has.

    The bounds are finite, with lower ≤ 0 ≤ upper, and the sides do not overlap. `on_step` gets the
    relative duality gap before each step, and may raise to stop the search. After a numerical
    breakdown the result is still feasible, and has `converged=False`.

    Zeros in a dense X are exploited, so centre only the columns whose offset exceeds their spread.
    """
    # A side's multiplier absorbs any offset of its linear term, which would only cost digits.
    centred, offsets = np.array(linear, dtype=np.float64), np.zeros(len(sides))
    for position, (side, _) in enumerate(sides):
        offsets[position] = centred[side].mean() if centred[side].size else 0
        centred[side] -= offsets[position]
    X = X if isinstance(X, DesignMatrix) else DesignMatrix(compact(X))
    problem = LowRankProblem(X, centred, lower, upper, epsilon, sides, WorkMeter(check_cancelled))
    n_iter = 0

    def solve(part: LowRankProblem) -> LowRankSolution:
        nonlocal n_iter
        solution = _follow_path(part, min(max_iter - n_iter, MAX_STEPS), on_step)
        n_iter += solution.n_iter
        return solution

    with serial_blas(), np.errstate(all="ignore"):
        # A tight limit on the steps is better spent on the whole problem.
        solution = screened(problem, solve) if max_iter >= MAX_ITER else None
        if (
            solution is None
            or not problem.optimality_error(solution.coef, solution.w)[0] <= CONVERGED
        ):
            solution = solve(problem)
    return solution._replace(multipliers=solution.multipliers + offsets, n_iter=n_iter)


def _follow_path(
    problem: LowRankProblem, max_iter: int, on_step: Callable[[float], object]
) -> LowRankSolution:
    # No relative gap shrinks on the way to b = 0, so that answer is tried first.
    start = problem.feasible(np.zeros_like(problem.linear)), np.zeros(problem.rank)
    error, multipliers = problem.optimality_error(*start)
    if error == 0:
        return LowRankSolution(*start, multipliers, n_iter=0, converged=True)

    path, best, least_error, least_duality_gap = None, None, USABLE, np.inf
    n_iter = n_stalls = 0
    with suppress(FloatingPointError):
        path = CentralPath(problem)
        while True:
            duality_gap = path.relative_gap()
            n_stalls += least_duality_gap < min(POLISH_GAP, 2 * duality_gap)
            least_duality_gap = min(least_duality_gap, duality_gap)
            is_last = n_iter >= max_iter or n_stalls >= MAX_STALLS or not duality_gap > FINAL_GAP
            if is_last or duality_gap < POLISH_GAP:
                candidate = path.polished()
                error, _ = problem.optimality_error(*candidate)
                if error < least_error:
                    best, least_error = candidate, error
            if is_last or least_error <= EXACT:
                break
            on_step(duality_gap)
            path.advance()
            n_iter += 1
    if best is None and path is not None:
        best = problem.feasible(np.nan_to_num(path.snapped())), path.primal[: problem.rank]
    coef, w = best or start
    _, multipliers = problem.optimality_error(coef, w)
    return LowRankSolution(coef, w, multipliers, n_iter, least_error <= CONVERGED)
