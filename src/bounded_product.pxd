from fastsvm._core.crew cimport Worker


# Some rows of the kernel matrix, each with a weight.
cdef struct WeightedRows:
    const Py_ssize_t *rows
    const double *weights
    Py_ssize_t count


cdef class BoundedProduct:
    cdef int add(
        self, Worker worker, WeightedRows sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil
