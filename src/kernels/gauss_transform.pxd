cimport cython

from fastsvm._core.kernels.bounded_sums cimport BoundedSums
from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.kernels.gauss_grid cimport Box, Gaussian, Targets
from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision


# How exactly to compute some sums.
cdef struct Accuracy:
    int window  # of the grids, which also sets the reach
    Precision precision  # of the values that are computed one by one


cdef double total_size(Sources sources) noexcept nogil


@cython.final
cdef class GaussTransform:
    cdef Rows sources, targets
    cdef Kernel kernel  # between those two
    cdef BoundedSums bounded_sums  # the same, or None if no error bounds will be asked for
    cdef double scale  # kernel widths per unit of the data
    cdef Box core  # holds nearly all targets
    cdef double near_shares[3]  # per window: the share of the pairs that cannot be skipped

    cdef Gaussian gaussian(self, int window) noexcept nogil
    cdef double value_cost(self, Precision precision) noexcept nogil
    cdef double cost(self, Accuracy accuracy, double n_sources, double n_targets) noexcept nogil
    cdef int add(
        self, Worker worker, Accuracy accuracy, Sources sources, Targets targets
    ) except -1 nogil
    cdef int add_patch(
        self, Worker worker, Accuracy accuracy, Sources sources, Targets targets,
        Py_ssize_t *places, int depth
    ) except -1 nogil
