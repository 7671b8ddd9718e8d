from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.runtime.thread_team cimport Worker

cdef enum:
    # A sum's error, in roundings of the sum of its terms' absolute values: four in the vector loop,
    # one for all that the compensation misses, and one for the coefficients, which NuSVC and NuSVR
    # round once more on their way to `dual_coef_`.
    SUM_ROUNDINGS = 6


cdef class BoundedSums:
    cdef readonly bint serial  # whether they must stay on the caller's thread

    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil
