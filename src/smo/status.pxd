# Why the solver stopped. Among several problems, the last in this list is reported.
cpdef enum Status:
    RUNNING
    OPTIMAL  # proved to be within `tol`
    OUT_OF_STEPS
    OUT_OF_PRECISION  # rounding prevents any further progress, or its proof
    STALLED  # the pace is too slow to ever arrive; only the Python supervisor can tell
    DIVERGED  # a coefficient reached the limit that stands for infinity


# Where a problem stands. Another thread may read it at any time, to show progress.
cdef struct Progress:
    Py_ssize_t status  # set when the solver is done with it
    Py_ssize_t n_steps
    Py_ssize_t n_support
    double violation
