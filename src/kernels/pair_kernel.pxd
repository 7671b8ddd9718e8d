cimport cython
from libc.stdint cimport uintptr_t

from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision


@cython.final
cdef class PairKernel(Kernel):
    cdef Kernel computed  # the kernel whose values these are
    cdef object tables  # the ClassTables, which keep the memory behind the addresses alive
    cdef const Py_ssize_t[::1] members, starts, labels, ranks
    cdef const uintptr_t[::1] addresses
    cdef Precision stored
    cdef unsigned char[::1] memory  # for the values between the two classes

    # The pair in hand:
    cdef Py_ssize_t second  # the label of its second class
    cdef Py_ssize_t sizes[2]
    cdef void *blocks[2][2]  # [s][t] has a row per member of class s, and a column per one of t

    cdef int load(self, Worker worker, Py_ssize_t row, Py_ssize_t other_row) except -1 nogil
