"""Solves one problem by the interior-point method, with a low-rank factor in place of its kernel.

SMO needs very many steps on a kernel matrix of low rank, and that is just where this is cheap. The
factor is X itself for the linear kernel, and otherwise comes from pivoted_cholesky.py.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core import costs
from fastsvm._core.kernels.expansion import expand
from fastsvm._dual.pivoted_cholesky import pivoted_cholesky
from fastsvm._dual.problems import Problems
from fastsvm._interior_point.solver import MAX_ITER, solve_low_rank
from fastsvm._kernels.gram import Gram
from fastsvm._runtime.serial_blas import serial_blas
from fastsvm._runtime.threads import available_threads
from fastsvm._typing import Floats, Indices

# A healthy fit ends within this many steps per variable, plus the second number.
HEALTHY_STEPS, LEAST_STEPS = 100, 20_000

# Beyond this many columns, one step of the interior-point method is too long to interrupt.
MAX_RANK = 1_500

# SMO computes the kernel row of every support vector, and this is a usual share of those.
SUPPORT_SHARE = 0.25

# A factor's rank is this times the root of the steps taken per variable. Solving with it then costs
# about as much as those steps did.
RANK_PER_ROOT_STEP = 20
LEAST_FACTOR_BYTES = 1 << 24  # allowed however small the cache is


class Proposal(NamedTuple):
    """A point from which SMO may continue. The first three fields are as in Solutions."""

    coef: Floats
    gradient: Floats  # of the true kernel
    multipliers: Floats
    n_iter: int
    w: Floats | None  # for the linear kernel, the weight vector, if it is optimal
    is_final: bool  # whether a later attempt would give the same point


def first_pause(gram: Gram, sizes: Indices) -> Indices:
    """The steps that SMO gets first: for a linear kernel, as many as cost one low-rank solve."""
    healthy = HEALTHY_STEPS * sizes + LEAST_STEPS
    if gram.features is None or gram.features.shape[1] > MAX_RANK:
        return healthy
    width = gram.features.shape[1]
    cost = costs.INTERIOR_POINT_START + sizes * costs.INTERIOR_POINT_ROW
    cost = cost + costs.INTERIOR_POINT_PRODUCT * (sizes + width) * width**2
    is_bargain = cost < SUPPORT_SHARE * gram.kernel.cost * np.square(sizes, dtype=np.float64)
    return np.where(is_bargain, 0, np.minimum(cost // sizes, healthy)).astype(np.intp)


def propose(
    gram: Gram,
    problem: Problems,
    n_steps: int,
    max_iter: int,
    cache_bytes: int,
    on_step: Callable[[], object],
) -> Proposal:
    """`n_steps` of SMO have been taken so far, and `max_iter` more are allowed."""
    rows = problem.rows
    with serial_blas():
        if gram.features is not None and gram.features.shape[1] <= MAX_RANK:
            factor = gram.features[rows].astype(np.float64, copy=False)
            is_exact = is_final = True
        else:
            worthwhile = int(RANK_PER_ROOT_STEP * np.sqrt(n_steps / len(rows)))
            # The factor is held twice while it is transposed.
            affordable = max(cache_bytes, LEAST_FACTOR_BYTES) // (2 * gram.diagonal[rows].nbytes)
            limit = max(min(affordable, MAX_RANK, len(rows)), 1)
            factor, is_final = pivoted_cholesky(gram, rows, min(worthwhile, limit))
            is_exact, is_final = False, is_final or worthwhile >= limit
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
    w = found.w if is_exact and found.converged else None
    multipliers = np.resize(found.multipliers, 2)
    return Proposal(found.coef, problem.linear - sums, multipliers, found.n_iter, w, is_final)


def _product(gram: Gram, rows: Indices, coef: Floats) -> Floats:
    """K[rows, rows] @ coef."""
    used, sums = np.flatnonzero(coef), np.zeros((1, len(rows)))
    ends, outputs = np.array([len(used)]), np.zeros((1, 1), np.intp)
    expand(
        gram.kernel, rows[used], coef[None, used], ends, outputs, rows, sums, available_threads()
    )
    return sums.ravel()
