"""Kernel expansions in float64, each with a bound on its rounding error.

The sums are compensated, as in Ogita, Rump and Oishi, "Accurate sum and dot product", 2005, so that
their error does not grow with the number of terms. docs/proof.md derives the bounds.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from fastsvm._core.kernels.expansion cimport add_sums, scratch_size
from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport ThreadTeam
from fastsvm._core.simd.loops cimport FLOAT64, CompensatedSums, whole_strips


cdef class BoundedSums:
    """The interface through which the certificate recomputes entries of the gradient."""
    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil:
        """sums[i] += sum over j of coef[j] * k(targets[i], sources[j]).

        Apart from the result's own last rounding, it is off by at most errors[i].
        """
        with gil:
            raise NotImplementedError


@cython.final
cdef class TiledSums(BoundedSums):
    """For a kernel whose value at (i, j) is off by at most error_factors[i] * error_factors[j]."""

    cdef Kernel kernel
    cdef const double[::1] error_factors

    def __init__(self, Kernel kernel, error_factors):
        self.kernel, self.error_factors, self.serial = kernel, error_factors, kernel.serial

    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil:
        mark = worker.arena.mark
        cdef Py_ssize_t i, length = whole_strips(n_targets)
        cdef double *memory = worker.arena.doubles(3 * length)
        cdef CompensatedSums found = CompensatedSums(memory, memory + length, memory + 2 * length)
        cdef double weighted_factors = 0
        memset(memory, 0, 3 * length * sizeof(double))
        memcpy(found.values, sums, n_targets * sizeof(double))
        add_sums(worker, self.kernel, FLOAT64, sources, targets, n_targets, found)
        for i in range(sources.count):
            weighted_factors += fabs(sources.coef[i]) * self.error_factors[sources.rows[i]]
        for i in range(n_targets):
            sums[i] = found.values[i] + found.corrections[i]
            errors[i] = self.error_factors[targets[i]] * weighted_factors
            errors[i] += SUM_ROUNDINGS * DBL_EPSILON / 2 * found.magnitudes[i]
        worker.arena.mark = mark
        return 0


@cython.final
cdef class BoundedSummer(Worker):
    """A worker whose one task is `method.add` with these arguments."""

    cdef BoundedSums method
    cdef Sources sources
    cdef const Py_ssize_t[::1] targets
    cdef double[::1] sums, errors

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        return self.method.add(
            self, self.sources, &self.targets[0], self.targets.shape[0], &self.sums[0],
            &self.errors[0]
        )


def add_bounded(gram, const Py_ssize_t[::1] sources, const double[::1] coef, targets, sums, errors,
                int n_threads):
    """`BoundedSums.add` for the Gram's kernel, from Python."""
    cdef ThreadTeam team = ThreadTeam(1 if gram.is_serial else n_threads)
    cdef BoundedSummer worker
    workers = [BoundedSummer(team, index, scratch_size(gram.kernel)) for index in range(team.size)]
    for worker in workers:
        worker.method, worker.targets = gram.bounded_sums, targets
        worker.sources = Sources(&sources[0], &coef[0], len(sources))
        worker.sums, worker.errors = sums, errors
    team.run(workers, 1)
