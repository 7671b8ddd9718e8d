cdef class WorkMeter:
    cdef readonly double spent
    cdef double next_checkpoint  # the value of `spent` at which `checkpoint` is next called
    cdef object checkpoint

    cdef int spend(self, double work) except -1 nogil
