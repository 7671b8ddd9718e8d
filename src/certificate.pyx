"""Makes `tol` true: recomputes in float64 every entry of the gradient that could break it.

The solver's gradient drifts, through float32 kernel values and through many small updates. A probe
of rows measures that drift. Every row that a multiple of it could turn into a violator is then
recomputed from the coefficients, which may reveal more drift, until no row is in doubt.
"""

from libc.math cimport fabs
from libc.string cimport memset

from fastsvm._core.expansion cimport add_weighted_rows
from fastsvm._core.level cimport find_extremes, gap, is_free, middle, scan
from fastsvm._core.loops cimport FLOAT64, STRIP

# An unchecked row is trusted to err by at most this many times the worst of the checked ones. For
# normal errors, the worst of a probe is about 2.4 deviations, and this leaves about 10.
cdef double SAFETY = 4


cdef struct Review:
    Py_ssize_t *support
    double *weights
    Py_ssize_t n_support
    char *is_exact
    Py_ssize_t *queue
    Py_ssize_t n_queued


cdef int correct_gradient(
    Audit *audit, Level *level, double tol, Worker worker, Kernel kernel
) except -1 nogil:
    """Afterwards, a gap within `tol` is true of the exact gradient too."""
    mark = worker.arena.mark
    cdef Review review = Review(
        worker.arena.indices(level.n), worker.arena.doubles(level.n), 0,
        <char *> worker.arena.take(level.n), worker.arena.indices(level.n), 0
    )
    cdef Py_ssize_t i
    memset(review.is_exact, False, level.n)
    for i in range(level.n):
        review.support[review.n_support] = level.rows[i]
        review.weights[review.n_support] = -level.coef[i]
        review.n_support += level.coef[i] != 0
    queue_probe(&review, level)
    while review.n_queued:
        recompute(&review, audit, level, worker, kernel)
        queue_doubtful(&review, audit, level, max(tol, gap(level)))
    worker.arena.mark = mark
    return 0


cdef inline void enqueue(Review *review, const Level *level, Py_ssize_t i) noexcept nogil:
    if level.origin[i] >= 0 and not review.is_exact[i]:
        review.is_exact[i] = True
        review.queue[review.n_queued] = i
        review.n_queued += 1


cdef void queue_probe(Review *review, const Level *level) noexcept nogil:
    """One strip of rows: free variables, which are the nearest to violating, and any others."""
    cdef Py_ssize_t i, n_seen = 0, stride = 1 + level.n_free // (STRIP // 2)
    for i in range(level.n):
        if is_free(level, i):
            if n_seen % stride == 0:
                enqueue(review, level, i)
            n_seen += 1
    cdef Py_ssize_t n_others = STRIP - review.n_queued
    for i in range(n_others):
        enqueue(review, level, i * level.n // n_others)


cdef void queue_doubtful(
    Review *review, const Audit *audit, const Level *level, double tol
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double doubt, distance
    cdef double centres[2]
    for i in range(2):
        centres[i] = middle(&level.sides[i])
    for i in range(level.n):
        doubt = SAFETY * audit.drift * audit.error_scale[level.rows[i]]
        distance = level.gradient[i] - centres[i >= level.sides[0].stop]
        if max(distance + level.rise[i], -distance - level.fall[i]) + doubt > tol / 2:
            enqueue(review, level, i)


cdef int recompute(
    Review *review, Audit *audit, Level *level, Worker worker, Kernel kernel
) except -1 nogil:
    mark = worker.arena.mark
    cdef Py_ssize_t *rows = worker.arena.indices(review.n_queued)
    cdef double *exact = worker.arena.doubles(review.n_queued)
    cdef Py_ssize_t k, i
    for k in range(review.n_queued):
        i = review.queue[k]
        rows[k], exact[k] = level.rows[i], audit.linear[level.origin[i]]
    add_weighted_rows(
        worker, kernel, FLOAT64, review.support, review.weights, review.n_support, rows,
        review.n_queued, exact
    )
    for k in range(review.n_queued):
        i = review.queue[k]
        audit.drift = max(
            audit.drift, fabs(exact[k] - level.gradient[i]) / audit.error_scale[rows[k]]
        )
        level.gradient[i] = exact[k]
    review.n_queued = 0
    scan(level, 0, level.n)
    find_extremes(level)
    worker.arena.mark = mark
    return 0
