"""Bounded sums for a symmetric kernel, which compute K[i, j] and K[j, i] as one value.

The rows that a proof recomputes are mostly support vectors themselves, so each is both a source and
a target. Among such *shared* rows only the lower triangle is computed, a *band* of columns at a
time. A tile adds to its columns' sums as usual, and to its rows' sums as its *mirror image*.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from fastsvm._core.kernels.bounded_sums cimport SUM_ROUNDINGS, BoundedSums
from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.kernels.kernel cimport GROUP, Kernel, Pack
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport (
    DOT, FLOAT64, STRIP, CompensatedSums, Query, Strided, ceil_div, from_entry, loops_for,
    whole_strips
)

import numpy as np

from fastsvm._core.kernels.bounded_sums import TiledSums

cdef enum:
    FEWEST_SHARED = 2 * STRIP  # a single strip has no mirror image
    LONGEST_CHUNK = 8 * STRIP  # so that the mirror images take 64 bytes per row


# The arguments of `add_band`, for the shared rows from `start` to `stop`: a *chunk* of sources.
cdef struct Bands:
    void *kernel
    Sources shared
    CompensatedSums sums  # per shared row
    Py_ssize_t band  # columns
    Py_ssize_t start
    Py_ssize_t stop
    const Query *queries  # the chunk, staged
    double **images  # per strip and row of the chunk: that strip's terms in the row's sum


cdef int add_band(void *context, Py_ssize_t band, char *scratch) except -1 nogil:
    cdef Bands *job = <Bands *> context
    cdef Py_ssize_t r, count, strip, at, column = band * job.band, first = max(column, job.start)
    cdef Pack pack = Pack(
        rows=job.shared.rows + column,
        count=min(job.band, job.shared.count - column),
        memory=scratch + (<Kernel> job.kernel).tile_size(),
    )
    cdef Py_ssize_t length = whole_strips(pack.count)
    cdef double **images = job.images + column // STRIP
    cdef void *tile[GROUP]
    for r in range(GROUP):
        tile[r] = <double *> scratch + r * length
    (<Kernel> job.kernel).fill(&pack, FLOAT64)
    while first < job.stop:
        count = min(<Py_ssize_t> GROUP, job.stop - first)
        (<Kernel> job.kernel).evaluate(job.queries + first - job.start, count, &pack, FLOAT64, tile)
        loops_for(FLOAT64).accumulate_compensated(
            from_entry(job.sums, column), tile, job.shared.coef + first, count, length
        )
        for strip in range(length // STRIP):
            at = strip * STRIP
            loops_for(FLOAT64).compare_in_place(
                DOT, Strided(<double *> scratch + at, count, length),
                Strided(job.shared.coef + column + at, 1, 0),
                min(<Py_ssize_t> STRIP, pack.count - at), images[strip] + first - job.start, 0
            )
        first += count
    # The square on the diagonal was computed whole, and the rows above it not at all.
    count = max(min(column + job.band, job.stop) - job.start, 0)
    for strip in range(length // STRIP):
        memset(images[strip], 0, count * sizeof(double))
    return 0


@cython.final
cdef class SymmetricSums(BoundedSums):
    """As TiledSums. A mirror image is a plain sum, so `suits` must allow its rounding."""

    cdef Kernel kernel
    cdef const double[::1] error_factors
    cdef BoundedSums tiled  # for the rows that are not shared

    def __init__(self, Kernel kernel, error_factors):
        self.kernel, self.error_factors, self.serial = kernel, error_factors, kernel.serial
        self.tiled = TiledSums(kernel, error_factors)

    @staticmethod
    def suits(Kernel kernel, lengths, error_factors):
        """Whether strips suit the kernel, and its own errors exceed those of a mirror image."""
        roundings = STRIP + 2  # with one for the coefficients, and one for the values' own errors
        least_factors = (roundings * DBL_EPSILON / 2) ** 0.5 * lengths
        return kernel.shortest_pack == STRIP and bool(np.all(error_factors >= least_factors))

    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil:
        if min(sources.count, n_targets) < FEWEST_SHARED:
            return self.tiled.add(worker, sources, targets, n_targets, sums, errors)
        mark = worker.arena.mark
        cdef Py_ssize_t *source_order = worker.arena.indices(sources.count)
        cdef Py_ssize_t *target_order = worker.arena.indices(n_targets)
        cdef Py_ssize_t n_shared = self.put_shared_first(
            worker, sources, targets, n_targets, source_order, target_order
        )
        cdef Py_ssize_t *source_rows = worker.arena.indices(sources.count)
        cdef Py_ssize_t *target_rows = worker.arena.indices(n_targets)
        cdef double *coef = worker.arena.doubles(sources.count)
        cdef double *found = worker.arena.doubles(n_targets)
        cdef double *bounds = worker.arena.doubles(n_targets)
        cdef Py_ssize_t k
        for k in range(sources.count):
            source_rows[k], coef[k] = sources.rows[source_order[k]], sources.coef[source_order[k]]
        for k in range(n_targets):
            target_rows[k], found[k] = targets[target_order[k]], sums[target_order[k]]

        self.tiled.add(
            worker, Sources(source_rows, coef, sources.count), target_rows + n_shared,
            n_targets - n_shared, found + n_shared, bounds + n_shared
        )
        self.tiled.add(
            worker, Sources(source_rows + n_shared, coef + n_shared, sources.count - n_shared),
            target_rows, n_shared, found, bounds
        )
        self.add_among(worker, Sources(source_rows, coef, n_shared), found, bounds)
        for k in range(n_targets):
            sums[target_order[k]], errors[target_order[k]] = found[k], bounds[k]
        worker.arena.mark = mark
        return 0

    cdef Py_ssize_t put_shared_first(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        Py_ssize_t *source_order, Py_ssize_t *target_order
    ) except -1 nogil:
        """Order both lists so that they start with the same rows. Returns how many."""
        # Per training row: its place among the targets. Only the entries in use are set.
        cdef Py_ssize_t *places = worker.arena.indices(self.error_factors.shape[0])
        cdef char *is_shared = <char *> memset(worker.arena.take(n_targets), False, n_targets)
        cdef Py_ssize_t k, place, n_shared = 0, n_others = 0
        for k in range(sources.count):
            places[sources.rows[k]] = -1
        for k in range(n_targets):
            places[targets[k]] = k
        for k in range(sources.count):
            place = places[sources.rows[k]]
            if place >= 0 and not is_shared[place]:  # NuSVR may list a row twice
                source_order[n_shared], target_order[n_shared], is_shared[place] = k, place, True
                n_shared += 1
            else:
                n_others += 1
                source_order[sources.count - n_others] = k
        place = n_shared
        for k in range(n_targets):
            if not is_shared[k]:
                target_order[place] = k
                place += 1
        return n_shared

    cdef int add_among(
        self, Worker worker, Sources shared, double *sums, double *errors
    ) except -1 nogil:
        """Add the shared rows' terms to their own sums, and widen the errors to match."""
        cdef Py_ssize_t i, n_strips, length = whole_strips(shared.count)
        cdef Py_ssize_t chunk = min(whole_strips(self.kernel.chunk_length()), LONGEST_CHUNK)
        cdef double *memory = worker.arena.doubles(3 * length)
        cdef double *ones = worker.arena.doubles(length // STRIP)
        cdef Bands job = Bands(
            <void *> self.kernel, shared,
            CompensatedSums(memory, memory + length, memory + 2 * length),
            self.kernel.band, 0, 0, NULL,
            <double **> worker.arena.take(length // STRIP * sizeof(double *))
        )
        memset(memory, 0, 3 * length * sizeof(double))
        memcpy(job.sums.values, sums, shared.count * sizeof(double))
        for i in range(length // STRIP):
            job.images[i], ones[i] = worker.arena.doubles(chunk), 1
            memset(job.images[i], 0, chunk * sizeof(double))
        mark = worker.arena.mark
        while job.stop < shared.count:
            job.start, job.stop = job.stop, min(job.stop + chunk, shared.count)
            job.queries = self.kernel.stage_all(
                worker, shared.rows + job.start, job.stop - job.start, FLOAT64
            )
            n_strips = whole_strips(job.stop) // STRIP
            worker.parallel_for(add_band, &job, ceil_div(job.stop, job.band))
            loops_for(FLOAT64).accumulate_compensated(
                from_entry(job.sums, job.start), <void **> job.images, ones, n_strips,
                whole_strips(job.stop - job.start)
            )
            worker.arena.mark = mark

        cdef double weighted_factors = 0
        for i in range(shared.count):
            weighted_factors += fabs(shared.coef[i]) * self.error_factors[shared.rows[i]]
        for i in range(shared.count):
            # Twice the kernel's errors, to cover the mirror images, and one rounding more for the
            # sum that this one started from.
            errors[i] += 2 * self.error_factors[shared.rows[i]] * weighted_factors
            errors[i] += (SUM_ROUNDINGS * job.sums.magnitudes[i] + fabs(sums[i])) * DBL_EPSILON / 2
            sums[i] = job.sums.values[i] + job.sums.corrections[i]
        return 0
