from fastsvm._core.crew cimport Worker
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.loops cimport CompensatedSums, Precision


# Several weighted sums over the same sources. The sources come in runs. Row w of the weights,
# within run s, adds to the sum numbered outputs[s, w].
cdef struct Expansion:
    const Py_ssize_t *sources
    Py_ssize_t n_sources
    const double *weights
    Py_ssize_t n_weight_rows
    const Py_ssize_t *run_ends
    const Py_ssize_t *outputs


cdef Py_ssize_t scratch_size(Kernel kernel) noexcept

cdef int add_weighted_rows(
    Worker worker, Kernel kernel, Precision precision, const Py_ssize_t *sources,
    const double *weights, Py_ssize_t n_sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
    double *sums
) except -1 nogil

cdef int add_compensated_rows(
    Worker worker, Kernel kernel, const Py_ssize_t *sources, const double *weights,
    Py_ssize_t n_sources, const Py_ssize_t *targets, Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil
