"""When SMO crawls, the kernel has low rank, and an interior-point method can jump to the end."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core.expansion import expand
from fastsvm._kernels.gram import Gram
from fastsvm._linear.interior_point import MAX_ITER, solve_low_rank
from fastsvm._linear.serial_blas import serial_blas
from fastsvm._solver.factor import pivoted_cholesky
from fastsvm._solver.problems import Problems
from fastsvm._threads import available_threads
from fastsvm._typing import Floats, Indices

# A healthy fit ends within this many steps per variable, plus the second number.
HEALTHY_STEPS, LEAST_STEPS = 100, 20_000

# Beyond this many columns, one step of the interior-point method is too long to interrupt.
MAX_RANK = 1_500

# The interior-point method's cycles: to start, per row, and per row and squared column.
START_COST, ROW_COST, PRODUCT_COST = 2e7, 6e3, 2.0
# SMO computes the kernel row of every support vector, and this is a usual share of those.
SUPPORT_SHARE = 0.25

# A factor's rank is this times the root of the steps taken per variable. The jump then costs about
# as much as those steps did.
RANK_PER_ROOT_STEP = 20
LEAST_FACTOR_BYTES = 1 << 24  # allowed however small the cache is


class Jump(NamedTuple):
    coef: Floats
    gradient: Floats
    multipliers: Floats
    n_iter: int
    weights: Floats | None  # of the kernel's own features, if they are optimal
    is_final: bool  # whether a later jump would land in the same place


def first_pause(gram: Gram, sizes: Indices) -> Indices:
    """The steps that SMO gets before a jump: for a linear kernel, those that cost as much."""
    healthy = HEALTHY_STEPS * sizes + LEAST_STEPS
    if gram.features is None or gram.features.shape[1] > MAX_RANK:
        return healthy
    width = gram.features.shape[1]
    jump_cost = START_COST + sizes * ROW_COST + PRODUCT_COST * (sizes + width) * width**2
    is_bargain = jump_cost < SUPPORT_SHARE * gram.kernel.cost * np.square(sizes, dtype=np.float64)
    return np.where(is_bargain, 0, np.minimum(jump_cost // sizes, healthy)).astype(np.intp)


def jump(
    gram: Gram,
    problem: Problems,
    n_steps: int,
    max_iter: int,
    cache_bytes: int,
    on_step: Callable[[], object],
) -> Jump:
    """Solve one problem with a factor in place of its kernel. The gradient is the true kernel's."""
    rows = problem.rows
    with serial_blas():
        if gram.features is not None and gram.features.shape[1] <= MAX_RANK:
            factor = gram.features[rows].astype(np.float64, copy=False)
            is_exact = is_final = True
        else:
            earned = int(RANK_PER_ROOT_STEP * np.sqrt(n_steps / len(rows)))
            # The factor is held twice while it is transposed.
            affordable = max(cache_bytes, LEAST_FACTOR_BYTES) // (2 * gram.diagonal[rows].nbytes)
            limit = max(min(affordable, MAX_RANK, len(rows)), 1)
            factor, is_final = pivoted_cholesky(gram, rows, min(earned, limit))
            is_exact, is_final = False, is_final or earned >= limit
        found = solve_low_rank(
            factor,
            problem.linear,
            problem.lower,
            problem.upper,
            problem.epsilon,
            problem.sides(0),
            max_iter=min(max_iter, MAX_ITER),
            on_step=lambda gap: on_step(),
        )
        sums = factor @ (factor.T @ found.coef) if is_exact else _product(gram, rows, found.coef)
    weights = found.weights if is_exact and found.converged else None
    multipliers = np.resize(found.levels, 2)
    return Jump(found.coef, problem.linear - sums, multipliers, found.n_iter, weights, is_final)


def _product(gram: Gram, rows: Indices, coef: Floats) -> Floats:
    """K[rows, rows] @ coef."""
    used, sums = np.flatnonzero(coef), np.zeros((1, len(rows)))
    ends, outputs = np.array([len(used)]), np.zeros((1, 1), np.intp)
    expand(
        gram.kernel, rows[used], coef[None, used], ends, outputs, rows, sums, available_threads()
    )
    return sums.ravel()
