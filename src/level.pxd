from libc.math cimport INFINITY

from fastsvm._core.arena cimport Arena


# A range of variables with a fixed sum. A problem with one sum leaves its second side empty.
cdef struct Side:
    Py_ssize_t start
    Py_ssize_t stop
    double top  # the largest slope upward
    double bottom  # the smallest slope downward


cdef struct Level:
    Py_ssize_t n
    Py_ssize_t n_free
    Py_ssize_t n_support
    Side sides[2]
    double epsilon
    Py_ssize_t *origin  # each variable's place in the level above, or -1 for padding
    Py_ssize_t *rows
    double *coef
    double *lower
    double *upper
    double *gradient
    double *error  # a bound on the gradient's, as of the last proof (see certificate.pyx)
    double *rise  # gradient + rise is the slope upward
    double *fall  # gradient + fall is the slope downward
    double *tops  # of each strip
    double *bottoms


cdef int extract(
    Level *level, const Level *parent, const Py_ssize_t *chosen, Py_ssize_t count, Arena arena
) except -1 nogil
cdef void refresh(Level *level) noexcept nogil
cdef void scan(Level *level, Py_ssize_t start, Py_ssize_t count) noexcept nogil
cdef void find_extremes(Level *level) noexcept nogil
cdef double middle(const Side *side) noexcept nogil
cdef double multiplier(const Level *level, const Side *side) noexcept nogil


cdef inline double gap(const Level *level) noexcept nogil:
    """The violation of optimality."""
    return max(
        level.sides[0].top - level.sides[0].bottom, level.sides[1].top - level.sides[1].bottom
    )


cdef inline const Side *side_of(const Level *level, Py_ssize_t i) noexcept nogil:
    return &level.sides[i >= level.sides[0].stop]


cdef inline bint is_free(const Level *level, Py_ssize_t i) noexcept nogil:
    return level.rise[i] == level.fall[i]


cdef inline void assign(Level *level, Py_ssize_t i, double coef) noexcept nogil:
    cdef double epsilon = level.epsilon
    level.n_free -= is_free(level, i)
    level.n_support += (coef != 0) - (level.coef[i] != 0)
    level.coef[i] = coef
    level.rise[i] = -INFINITY if coef >= level.upper[i] else -epsilon if coef >= 0 else epsilon
    level.fall[i] = INFINITY if coef <= level.lower[i] else epsilon if coef <= 0 else -epsilon
    level.n_free += is_free(level, i)
