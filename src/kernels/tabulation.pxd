from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision


cdef int fill_between(
    Worker worker, Kernel kernel, const Py_ssize_t *rows, Py_ssize_t split, Py_ssize_t count,
    Precision precision, void *first_table, void *second_table
) except -1 nogil
