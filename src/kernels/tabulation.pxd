from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport Worker


cdef int fill_between(
    Worker worker, Kernel kernel, const Py_ssize_t *rows, Py_ssize_t split, Py_ssize_t count,
    double *first_table, double *second_table
) except -1 nogil
