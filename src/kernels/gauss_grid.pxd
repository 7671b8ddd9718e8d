from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport GRID_AXES

cdef enum:
    # The windows that the vector loops have, in nodes per axis. Each step gains four digits.
    COARSE_WINDOW = 16
    FINE_WINDOW = 32
    WINDOW_STEP = 8


# The kernel exp(-|x - z|² * scale²), and how exactly to sum it.
cdef struct Gaussian:
    int n_axes  # the columns of the data
    double scale  # kernel widths per unit of the data: the root of gamma
    int window


# The least and the greatest value of each column, among some rows.
cdef struct Box:
    double low[GRID_AXES]
    double high[GRID_AXES]


# Some rows to compute sums for.
cdef struct Targets:
    const Py_ssize_t *rows
    double *sums  # per target; added to
    double *errors  # per target: a bound on the error of what was added, or NULL if none is wanted
    Py_ssize_t count


cdef double reach(int window) noexcept nogil
cdef double truncation_error(Gaussian gaussian) noexcept nogil
cdef double rounding_error(Gaussian gaussian, const Box *box, double n_sources) noexcept nogil
cdef double count_nodes(Gaussian gaussian, const Box *box) noexcept nogil
cdef bint grid_fits(Gaussian gaussian, const Box *box) noexcept nogil
cdef double grid_cost(
    Gaussian gaussian, const Box *box, double n_sources, double n_targets
) noexcept nogil
cdef int add_through_grid(
    Worker worker, Gaussian gaussian, const Box *box, Rows source_rows, Sources sources,
    Rows target_rows, Targets targets
) except -1 nogil
