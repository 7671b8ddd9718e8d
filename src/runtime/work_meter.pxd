cdef class WorkMeter:
    cdef readonly double spent
    cdef double next_checkpoint
    cdef object checkpoint

    cdef int spend(self, double work) except -1 nogil
