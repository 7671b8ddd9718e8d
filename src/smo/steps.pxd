from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.smo.kernel_rows cimport KernelRows


cdef Py_ssize_t take_steps(
    Worker worker, KernelRows rows, const double *kernel_diagonal, double target,
    Py_ssize_t max_steps
) except -1 nogil
