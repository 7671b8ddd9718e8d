"""Moves very many variables for each update of the gradient, where the Gauss transform applies.

The transform updates n entries for m moved variables in time n + m, which gains nothing on a round
that moves a few dozen. A *sweep* divides the active variables into *segments*, solves each in turn
with the others held fixed, and only then updates the whole gradient. That is block coordinate
ascent, as in Shalev-Shwartz and Zhang, "Stochastic dual coordinate ascent methods for regularized
loss minimization", 2013. A few sweeps settle most variables, and shrinking then sets those aside.

A segment must see the moves of those before it. So the order is halved recursively, and each first
half passes its changes on to the second in one transform. Nothing computed on the way is kept but
the coefficients, so it has no part in the proof.
"""

from libc.math cimport INFINITY

from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.kernels.gauss_grid cimport Targets
from fastsvm._core.simd.loops cimport STRIP, ceil_div
from fastsvm._core.smo.shrinking cimport active_share
from fastsvm._core.smo.status cimport OUT_OF_PRECISION, RUNNING, Progress
from fastsvm._core.smo.subproblem cimport extract, refresh, violation_of
from fastsvm._core.smo.sweep_order cimport list_active, split_range
from fastsvm._core.smo.transform_product cimport TransformProduct, accuracy_for

from fastsvm._core import costs

cdef double STEP = costs.STEP

# A segment is solved to this share of the subproblem's violation. From 0.03 to 0.2 is as fast.
cdef double SEGMENT_REDUCTION = 0.1
# A sweep costs about this many updates of the gradient by the transform, besides its segments.
# Rounds that move the same variables cost the second number of updates by tiles.
cdef double SWEEP_UPDATES = 3, ROUND_UPDATES = 2
# The share of the active variables that a sweep is expected to move, until one has shown better.
cdef double MOVED_SHARE = 0.25
# After a sweep that did not pay, rounds get this many times its work before the next is tried.
cdef double ROUNDS_BETWEEN = 3

cdef enum:
    SEGMENT = 1024 - STRIP  # the most variables in one, so that its block stays in the cache
    STEPS_PER_VARIABLE = 10  # in a segment, roughly, so that a slow one cannot hold up the sweep


cdef class SweepingDecomposition(Decomposition):
    """A Decomposition that uses the Gram's transform, if it has one."""

    def __init__(self, team, index, gram, cache_size, pack_budget):
        super().__init__(team, index, gram, cache_size, pack_budget)
        self.transform = gram.transform
        if self.transform is not None:
            self.product = TransformProduct(self.transform, self.product)

    cdef bint try_sweep(self, Subproblem *sub, double tol, double *next_try) except -1 nogil:
        next_try[0] = INFINITY
        if self.transform is None or self.rows.is_small(sub):
            return False
        cdef double n_active = active_share(sub) * sub.n
        if not self.sweep_pays(sub.n, n_active, MOVED_SHARE * n_active):
            return False
        if not self.sweep_pays(sub.n, n_active, sub.n_support):
            next_try[0] = self.work  # with so few support vectors, rounds may yet finish sooner
            return False

        cdef double work = self.work, violation = violation_of(sub)
        cdef Sweep sweep
        mark = self.arena.mark
        sweep.tol = max(SEGMENT_REDUCTION * violation, tol / 2)
        list_active(&sweep.order, sub, self.progress.n_steps, self.arena)
        sweep.sub, sweep.coef = sub, self.arena.doubles(sweep.order.count)
        self.visit(&sweep, 0, sweep.order.count)
        cdef Py_ssize_t n_moved = self.apply(
            sub, sweep.order.variables, sweep.coef, sweep.order.count
        )
        self.arena.mark = mark

        next_try[0] = self.work
        if not (violation_of(sub) < violation / 2 or self.sweep_pays(sub.n, n_active, n_moved)):
            next_try[0] += ROUNDS_BETWEEN * (self.work - work + STEP * SEGMENT * n_active)
        return True

    cdef bint sweep_pays(self, double n, double n_active, double n_moved) noexcept nogil:
        """Whether a sweep that moves so many variables costs less than rounds that do."""
        cdef double tiled = self.transform.value_cost(self.precision) * n_moved * n
        cdef double share = self.product.share_of_work(n_moved, n, self.precision)
        return STEP * SEGMENT * n_active + SWEEP_UPDATES * share * tiled < ROUND_UPDATES * tiled

    cdef int visit(self, Sweep *sweep, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Solve the segments in this range of the order, whose shifts are up to date."""
        cdef Py_ssize_t n_segments = ceil_div(stop - start, SEGMENT)
        if n_segments <= 1:
            return self.solve_segment(sweep, start, stop)
        cdef Py_ssize_t split = split_range(
            &sweep.order, start, stop, (stop - start) * (n_segments // 2) // n_segments,
            self.transform, self.arena
        )
        self.visit(sweep, start, split)
        self.pass_on_changes(sweep, start, split, stop)
        return self.visit(sweep, split, stop)

    cdef int pass_on_changes(
        self, Sweep *sweep, Py_ssize_t start, Py_ssize_t split, Py_ssize_t stop
    ) except -1 nogil:
        """Add the effect of the moves before `split` to the shifts after it."""
        mark = self.arena.mark
        cdef Py_ssize_t *rows = self.arena.indices(stop - start)
        cdef double *coef = self.arena.doubles(split - start)
        cdef Py_ssize_t i, k, n_moved = 0
        for k in range(start, split):
            i = sweep.order.variables[k]
            rows[n_moved], coef[n_moved] = sweep.sub.rows[i], sweep.sub.coef[i] - sweep.coef[k]
            n_moved += coef[n_moved] != 0
        for k in range(split, stop):
            rows[k - start] = sweep.sub.rows[sweep.order.variables[k]]
        if n_moved:
            self.transform.add(
                self, accuracy_for(self.precision), Sources(rows, coef, n_moved),
                Targets(rows + split - start, sweep.order.shifts + split, NULL, stop - split)
            )
        self.arena.mark = mark
        return self.poll()

    cdef int solve_segment(self, Sweep *sweep, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Subproblem segment
        cdef const Py_ssize_t *variables = sweep.order.variables + start
        cdef Py_ssize_t k, s, count = stop - start
        cdef Py_ssize_t ends[2]
        mark = self.arena.mark
        extract(&segment, sweep.sub, variables, count, self.arena)
        cdef Py_ssize_t *places = self.arena.indices(count)  # in the segment, which has two sides
        ends[0], ends[1] = 0, segment.sides[1].start
        for k in range(count):
            s = variables[k] >= sweep.sub.sides[0].stop
            places[k] = ends[s]
            segment.gradient[ends[s]] += sweep.order.shifts[start + k]
            ends[s] += 1
        refresh(&segment)

        # A segment's violation says nothing of the fit's progress, so it is not reported.
        cdef Progress *reported = self.progress
        cdef Progress unreported = reported[0]
        self.progress, self.resolution = &unreported, 0
        self.optimise(&segment, sweep.tol, self.work + STEP * STEPS_PER_VARIABLE * count * count)
        reported.n_steps, reported.n_support = unreported.n_steps, unreported.n_support
        self.progress, self.resolution = reported, 0
        self.rows.sub = NULL  # it must not point to `segment` after this call
        if self.status == OUT_OF_PRECISION:  # only a round can tell that of the whole subproblem
            self.status = RUNNING

        for k in range(count):
            sweep.coef[start + k] = segment.coef[places[k]]
        self.arena.mark = mark
        return 0
