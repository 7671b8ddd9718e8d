from libc.stdint cimport uint64_t

from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.linear.linear_problem cimport LinearProblem
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class LinearMethod:
    cdef LinearProblem problem
    cdef DesignMatrix X  # the problem's
    cdef WorkMeter meter  # the problem's
    cdef uint64_t random_state  # of the generator behind `shuffle`

    cdef int resume(self) except -1 nogil
    cdef bint iterate(self) except -1 nogil
    cdef void shuffle(self, Py_ssize_t *items, Py_ssize_t count) noexcept nogil
