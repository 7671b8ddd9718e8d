from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.runtime.thread_team cimport Worker


cdef class BoundedSums:
    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil
