from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport CompensatedSums, Precision


# The terms of one sum: rows of the kernel matrix, each with a coefficient.
cdef struct Sources:
    const Py_ssize_t *rows
    const double *coef
    Py_ssize_t count


# Several sums over the same sources, in the layout of a one-vs-one model. The sources come in runs,
# one per class. Row r of the coefficients, within run s, adds to the sum numbered outputs[s, r].
cdef struct Expansion:
    const Py_ssize_t *sources  # their rows of the kernel matrix
    Py_ssize_t n_sources
    const double *coef  # of shape (n_coef_rows, n_sources)
    Py_ssize_t n_coef_rows
    const Py_ssize_t *run_ends  # per run: one past its last source
    const Py_ssize_t *outputs  # of shape (runs, n_coef_rows)


cdef Py_ssize_t scratch_size(Kernel kernel) noexcept

cdef int add_sums(
    Worker worker, Kernel kernel, Precision precision, Sources sources, const Py_ssize_t *targets,
    Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil
