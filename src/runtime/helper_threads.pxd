cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

# What a helper runs, and what it calls if that raises. Both get the same context.
ctypedef int (*Job)(void *context) except -1 nogil
ctypedef void (*ErrorHandler)(void *context, error) noexcept


@cython.final
cdef class HelperThread:
    cdef int64_t state  # a State, by which the helper and its borrower signal to each other
    cdef PyThread_type_lock wake_up  # always held, so that acquiring it sleeps until a release
    cdef Job job
    cdef ErrorHandler on_error
    cdef void *context

    cdef bint start(self) noexcept
    cdef void assign(self, Job job, ErrorHandler on_error, void *context) noexcept
    cdef void recall(self) noexcept
    cdef void signal(self, int64_t state) noexcept nogil
    cdef void wait_while(self, int64_t state) noexcept
    cdef void serve(self) noexcept
    cdef bint wait_for_job(self) noexcept nogil


cdef HelperThread borrow_helper()
cdef void wait(Py_ssize_t waited) noexcept nogil
