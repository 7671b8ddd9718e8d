"""Solves one problem by the interior-point method, with a low-rank factor in place of its kernel.

SMO needs very many steps on a kernel matrix of low rank, and that is just where this is cheap. The
factor is X itself for the linear kernel, and otherwise comes from pivoted_cholesky.py.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsvm._core import costs
from fastsvm._core.kernels.expansion import expand
from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.runtime.thread_team import check_cancelled
from fastsvm._core.runtime.work_meter import WorkMeter
from fastsvm._dual.pivoted_cholesky import pivoted_cholesky
from fastsvm._dual.problems import Problems
from fastsvm._inputs.storage import compact
from fastsvm._interior_point.solver import MAX_ITER, solve_low_rank
from fastsvm._kernels.gram import Gram
from fastsvm._runtime.serial_blas import serial_blas
from fastsvm._runtime.threads import available_threads
from fastsvm._typing import Floats, Indices

# A healthy fit ends within this many steps per variable, plus the second number.
HEALTHY_STEPS, LEAST_STEPS = 100, 20_000

# A factor of X's own columns is allowed up to this many: 128 MiB for the method's matrices.
MAX_RANK = 2_000
# It is exact and so ends the fit, which is worth this many times the work that SMO has had.
EXACT_FACTOR_WORTH = 8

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
    n_iter: int  # of the interior-point method
    w: Floats | None  # for the linear kernel, the weight vector, if it is optimal
    is_final: bool  # whether a later attempt would give the same point


def first_pause(gram: Gram, sizes: Indices) -> Indices:
    """The steps that SMO gets first: for a linear kernel, as many as cost one low-rank solve."""
    healthy = HEALTHY_STEPS * sizes + LEAST_STEPS
    if gram.features is None or gram.features.shape[1] > MAX_RANK:
        return healthy
    cost = _cost(sizes, gram.features.shape[1])
    is_cheaper_than_smo = cost < SUPPORT_SHARE * gram.kernel.cost * np.square(
        sizes, dtype=np.float64
    )
    return np.where(is_cheaper_than_smo, 0, np.minimum(cost // sizes, healthy)).astype(np.intp)


def _cost(n_rows: Indices | int, rank: int) -> Floats:
    cost = costs.INTERIOR_POINT_START + n_rows * costs.INTERIOR_POINT_ROW
    return np.asarray(cost + costs.INTERIOR_POINT_PRODUCT * (n_rows + rank) * rank**2)


def _has_affordable_features(gram: Gram, n_rows: int, n_steps: int) -> bool:
    """Until then, a smaller factor is tried, since many columns may have a low rank."""
    if gram.features is None or (width := gram.features.shape[1]) > MAX_RANK:
        return False
    spent = n_rows * (costs.STEP * n_steps + SUPPORT_SHARE * gram.kernel.cost * n_rows)
    return bool(_cost(n_rows, width) <= EXACT_FACTOR_WORTH * spent)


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
        if gram.features is not None and _has_affordable_features(gram, len(rows), n_steps):
            factor = DesignMatrix(compact(gram.features[rows]))
            is_exact = is_final = True
        else:
            worthwhile = int(RANK_PER_ROOT_STEP * np.sqrt(n_steps / len(rows)))
            # The factor is held twice while it is transposed.
            affordable = max(cache_bytes, LEAST_FACTOR_BYTES) // (2 * gram.diagonal[rows].nbytes)
            limit = max(min(affordable, MAX_RANK, len(rows)), 1)
            columns, is_final = pivoted_cholesky(gram, rows, min(worthwhile, limit))
            factor = DesignMatrix(compact(columns))
            has_features = gram.features is not None and gram.features.shape[1] <= MAX_RANK
            is_exact, is_final = False, (is_final or worthwhile >= limit) and not has_features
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
    sums = _linear_product(factor, found.coef) if is_exact else _product(gram, rows, found.coef)
    w = found.w if is_exact and found.converged else None
    multipliers = np.resize(found.multipliers, 2)
    return Proposal(found.coef, problem.linear - sums, multipliers, found.n_iter, w, is_final)


def _linear_product(X: DesignMatrix, coef: Floats) -> Floats:
    """XX' @ coef."""
    meter = WorkMeter(check_cancelled)
    return X.times(X.transposed_times(coef, meter), meter)


def _product(gram: Gram, rows: Indices, coef: Floats) -> Floats:
    """K[rows, rows] @ coef."""
    used, sums = np.flatnonzero(coef), np.zeros((1, len(rows)))
    ends, outputs = np.array([len(used)]), np.zeros((1, 1), np.intp)
    expand(
        gram.kernel, rows[used], coef[None, used], ends, outputs, rows, sums, available_threads()
    )
    return sums.ravel()
