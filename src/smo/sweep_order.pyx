"""Decides which variables a sweep solves together.

Where all rows are within a few kernel widths of each other, every segment should be a fair sample
of them, so the order is random. Where they are spread wider, a variable interacts only with its
neighbours, so a segment should be a region. Its borders move from sweep to sweep, as in Schwarz's
alternating method. The random numbers have a fixed seed.
"""

from fastsvm._core.simd.loops cimport GRID_AXES
from fastsvm._core.smo.shrinking cimport is_active

# Rows that span more kernel widths than this are divided by place. From 4 to 8 is equally fast.
cdef double WIDE = 5

cdef enum:
    # One variable in this many joins a random region. Steps keep a segment's sum fixed, so only
    # through these can the regions trade with each other, and agree on one intercept.
    VISITOR_PERIOD = 10
    SAMPLE = 32  # rows, by which a cut is placed
    OUTER = 2  # of them, at each end, do not count towards the span
    CUT_CHOICES = 8  # the cut is at any of this many in the middle


cdef inline Py_ssize_t random_below(SweepOrder *order, Py_ssize_t limit) noexcept nogil:
    """From the upper bits of Knuth's linear congruential generator for MMIX."""
    order.random_state = order.random_state * 6364136223846793005ULL + 1442695040888963407ULL
    return (order.random_state >> 24) % <uint64_t> limit


cdef int shuffle_active(
    SweepOrder *order, const Subproblem *sub, uint64_t seed, Arena arena
) except -1 nogil:
    """Start an order with the subproblem's active variables, at random."""
    cdef Py_ssize_t i, k
    order[0] = SweepOrder(0, arena.indices(sub.n), arena.indices(sub.n), arena.doubles(sub.n), seed)
    for i in range(sub.n):
        if is_active(sub, i):
            order.variables[order.count] = i
            k = random_below(order, order.count + 1)
            order.variables[order.count], order.variables[k] = order.variables[k], i
            order.count += 1
    for k in range(order.count):
        i = order.variables[random_below(order, order.count) if k % VISITOR_PERIOD == 0 else k]
        order.anchors[k], order.shifts[k] = sub.rows[i], 0
    return 0


cdef Py_ssize_t split_by_place(
    SweepOrder *order, Py_ssize_t start, Py_ssize_t stop, GaussTransform transform
) noexcept nogil:
    """Sort this range into two regions, and return where the second starts.

    Returns `start` if its rows are too close together for that to help.
    """
    cdef double buffer[GRID_AXES]
    cdef double sample[GRID_AXES][SAMPLE]
    cdef const double *x
    cdef Py_ssize_t i, k, axis = 0, split = start
    for i in range(SAMPLE):
        k = start + random_below(order, stop - start)
        x = transform.targets.dense_row(order.anchors[k], buffer)
        for k in range(transform.targets.n_columns):
            insert_sorted(sample[k], i, x[k])
    for k in range(transform.targets.n_columns):
        if span(sample[k]) > span(sample[axis]):
            axis = k
    if span(sample[axis]) * transform.scale < WIDE:
        return start
    cdef double at = sample[axis][(SAMPLE - CUT_CHOICES) // 2 + random_below(order, CUT_CHOICES)]
    cdef bint is_least = at == sample[axis][0]  # then rows that equal it go first, or none would
    cdef double value
    for i in range(start, stop):
        value = transform.targets.dense_row(order.anchors[i], buffer)[axis]
        if value < at or (is_least and value == at):
            order.variables[i], order.variables[split] = order.variables[split], order.variables[i]
            order.anchors[i], order.anchors[split] = order.anchors[split], order.anchors[i]
            order.shifts[i], order.shifts[split] = order.shifts[split], order.shifts[i]
            split += 1
    return split


cdef inline double span(const double *sample) noexcept nogil:
    return sample[SAMPLE - 1 - OUTER] - sample[OUTER]


cdef inline void insert_sorted(double *values, Py_ssize_t count, double value) noexcept nogil:
    while count and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value
