"""The solver's one way to multiply by the kernel matrix.

Apart from the small block that the steps read, the solver needs K only to keep its gradient
p - Kb. To get that product in another way, such as from an approximation or from other computers,
write another subclass of KernelProduct.
"""

cimport cython

from fastsvm._core.kernels.expansion cimport add_sums
from fastsvm._core.simd.loops cimport CompensatedSums
from fastsvm._core.smo.subproblem cimport find_extremes, scan


cdef class KernelProduct:
    """Keeps a subproblem's gradient in step with its coefficients. Each worker has its own.

    Every method that changes the gradient also brings the subproblem's extreme slopes up to date.
    """

    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes, Precision precision
    ) except -1 nogil:
        """gradient[entries] -= K[entries, moved] @ changes, where NULL stands for all entries.

        K's values may be off by the Gram's error factors, but by the same amount every time.
        """
        with gil:
            raise NotImplementedError

    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil:
        """Set these entries to p - Kb in float64, and their `error` to a bound on its rounding.

        `linear` is p, indexed by the subproblem's `parent_index`.
        """
        with gil:
            raise NotImplementedError

    cdef int narrow_errors(
        self, Worker worker, Subproblem *sub, const double *linear, double tol
    ) except -1 nogil:
        """Before a proof: tighten error bounds, if that can cost less than `recompute_gradient`."""
        return 0

    cdef double share_of_work(
        self, double n_moved, double n_entries, Precision precision
    ) noexcept nogil:
        """What an update of this size costs, as a share of computing all its kernel values."""
        return 1


@cython.final
cdef class TiledProduct(KernelProduct):
    """Computes every kernel value, unless `rows` has it in its cache."""

    def __init__(self, KernelRows rows, BoundedSums bounded_sums):
        self.rows, self.bounded_sums = rows, bounded_sums

    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes, Precision precision
    ) except -1 nogil:
        if entries == NULL:  # only whole rows are cached
            self.rows.bind_unless_bound(worker, sub, precision)
            return self.rows.subtract_from_gradient(worker, moved, changes)
        mark = worker.arena.mark
        cdef double *coef = worker.arena.doubles(moved.count)
        cdef double *gradient = worker.arena.doubles(entries.count)
        cdef Py_ssize_t k
        for k in range(moved.count):
            coef[k] = -changes[k]
        for k in range(entries.count):
            gradient[k] = sub.gradient[entries.indices[k]]
        add_sums(
            worker, self.rows.kernel, precision,
            Sources(kernel_rows_of(worker, sub, moved), coef, moved.count),
            kernel_rows_of(worker, sub, entries[0]), entries.count,
            CompensatedSums(gradient, NULL, NULL)
        )
        store_gradient(sub, entries[0], gradient)
        worker.arena.mark = mark
        return 0

    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil:
        mark = worker.arena.mark
        cdef double *gradient = worker.arena.doubles(entries.count)
        cdef double *errors = worker.arena.doubles(entries.count)
        cdef Sources sources
        cdef Py_ssize_t k
        list_support(worker, sub, &sources)
        for k in range(entries.count):
            gradient[k] = linear[sub.parent_index[entries.indices[k]]]
        self.bounded_sums.add(
            worker, sources, kernel_rows_of(worker, sub, entries), entries.count, gradient, errors
        )
        for k in range(entries.count):
            sub.error[entries.indices[k]] = errors[k]
        store_gradient(sub, entries, gradient)
        worker.arena.mark = mark
        return 0


cdef int list_support(Worker worker, const Subproblem *sub, Sources *sources) except -1 nogil:
    """The terms of -Kb, in the worker's arena."""
    cdef Py_ssize_t *rows = worker.arena.indices(sub.n_support + 1)
    cdef double *coef = worker.arena.doubles(sub.n_support + 1)
    cdef Py_ssize_t i, count = 0
    for i in range(sub.n):
        rows[count], coef[count] = sub.rows[i], -sub.coef[i]
        count += sub.coef[i] != 0
    sources[0] = Sources(rows, coef, count)
    return 0


cdef Py_ssize_t *kernel_rows_of(
    Worker worker, const Subproblem *sub, Variables variables
) except NULL nogil:
    cdef Py_ssize_t *rows = worker.arena.indices(variables.count)
    cdef Py_ssize_t k
    for k in range(variables.count):
        rows[k] = sub.rows[variables.indices[k]]
    return rows


cdef void store_gradient(Subproblem *sub, Variables entries, const double *values) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(entries.count):
        sub.gradient[entries.indices[k]] = values[k]
    scan(sub, 0, sub.n)
    find_extremes(sub)
