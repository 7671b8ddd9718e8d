"""Sees a batch of problems through to an end, whatever the data, and gives each its final status.

Nearly every problem is optimal after the first run of the compiled solver. One that is not *pauses*
whenever its steps have doubled. At a pause it tries a low-rank solve, and is stopped if it has
stalled. One that is within `tol`, and slow to be refined (see src/smo/tolerance.pyx), settles for
`tol`.
"""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastsvm._core import costs
from fastsvm._core.runtime.thread_team import run_in_team
from fastsvm._core.smo.status import Status
from fastsvm._core.solve import batch
from fastsvm._dual.convergence import Measures, has_stalled, measure
from fastsvm._dual.low_rank import (
    LEAST_STEPS,
    Proposal,
    first_pause,
    has_exact_factor,
    n_side_by_side,
    propose,
)
from fastsvm._dual.problems import Folds, Problems, Resumption, Run, Settings, Solutions, Start
from fastsvm._kernels.gram import Gram
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Floats, Indices

# With an infinite bound, a coefficient counts as infinite once its terms in the gradient are this
# many times the targets. Float64 then resolves the gradient to about the default `tol`.
HARD_MARGIN_LIMIT = 1e11

TIGHTEST_FLOAT32_TOL = 1e-5  # float32 would only be a detour on the way to a smaller one
# With more variables, a low-rank solve near a constant optimum costs many plain fits. It also makes
# most rows support vectors.
MOST_REFINED_BY_LOW_RANK = 2048
EPSILON = np.finfo(np.float64).eps

Watcher = Callable[[Solutions], object]

logger = logging.getLogger(__name__)


def solve(
    gram: Gram,
    problems: Problems,
    settings: Settings,
    start: Start = None,
    folds: Folds | None = None,
    watch: Watcher | None = None,
) -> Solutions:
    """A guess in `start` is overwritten. `watch` is called at times."""
    supervisor = _Supervisor(gram, problems, settings, start, folds, watch)
    with np.errstate(all="ignore"):  # an overflow shows in the solution
        supervisor.run(start)
    return supervisor.solutions


def allows_float32(gram: Gram, tol: float) -> bool:
    return gram.fits_float32 and tol >= TIGHTEST_FLOAT32_TOL


class _Supervisor:
    """Besides the arguments of `solve`, it keeps these, per problem.

    `pauses` has the count of steps at which each pauses next, `histories` its measures at earlier
    pauses, and `proposals` the result of its last low-rank solve. `slow_to_refine` holds those that
    have once used up their steps for refining.
    """

    def __init__(
        self,
        gram: Gram,
        problems: Problems,
        settings: Settings,
        start: Start,
        folds: Folds | None,
        watch: Watcher | None,
    ) -> None:
        self.coef_limit = np.inf
        if problems.upper.max() == np.inf:
            targets = float(np.ptp(problems.linear)) or 1.0
            self.coef_limit = limit = HARD_MARGIN_LIMIT * targets / (gram.largest or 1.0)
            lower, upper = np.maximum(problems.lower, -limit), np.minimum(problems.upper, limit)
            problems = replace(problems, lower=lower, upper=upper)
        self.gram, self.problems, self.settings, self.watch = gram, problems, settings, watch
        self.folds = folds
        self.solutions = Solutions.starting_at(problems, start)
        self.pauses = first_pause(gram, problems, is_warm=start is not None)
        self.histories: dict[int, list[Measures]] = {}
        self.proposals: dict[int, Proposal] = {}
        self.slow_to_refine: set[int] = set()

    def run(self, start: Start) -> None:
        progress = self.solutions.progress
        pending = np.flatnonzero(self.pauses)
        rescale = start is not None and not self.problems.totals.any()
        resumed = start if isinstance(start, Resumption) else None
        self._run_smo(pending, is_first=True, rescale=rescale, resumed=resumed)
        pending = np.arange(len(progress))
        while len(pending := self._help(pending[progress["status"][pending] != Status.OPTIMAL])):
            self.pauses[pending] = 2 * progress["n_steps"][pending] + LEAST_STEPS
            self._run_smo(pending, is_first=False, rescale=self.coef_limit < np.inf)
        for index, proposal in self.proposals.items():
            is_open = progress["status"][index] not in (Status.OPTIMAL, Status.DIVERGED)
            if is_open and proposal.w is not None:
                self._settle_for_w(index, proposal, proposal.w)

    def _settle_for_w(self, index: int, proposal: Proposal, w: Floats) -> None:
        """Fall back on the low-rank solve's w, which is optimal even if b cannot be proved so."""
        progress = self.solutions.progress[index]
        status, self.pauses[index] = progress["status"], progress["n_steps"]
        self._adopt(index, proposal)
        self._run_smo(np.array([index]), is_first=False, rescale=False)  # no steps, only the proof
        if progress["status"] != Status.OPTIMAL:
            progress["status"], self.solutions.multipliers[index] = status, proposal.multipliers
            self.solutions.primal[index] = w

    def _run_smo(
        self, pending: Indices, is_first: bool, rescale: bool, resumed: Resumption | None = None
    ) -> None:
        if not len(pending):
            return
        for index in () if is_first else pending:  # to be rid of the errors so far
            self.solutions.error[self.problems.span(index)] = np.inf
        float32 = is_first and allows_float32(self.gram, self.problems.tol[0])
        if not float32:
            self.gram = self.gram.in_float64()
        sizes = self.problems.sizes[pending]
        work = self.gram.kernel.cost * np.square(sizes, dtype=float).sum()
        run = Run(
            pending[np.argsort(-sizes, kind="stable")],  # so that the last to finish is small
            np.minimum(self.pauses, self.settings.max_steps),
            self.coef_limit,
            gradient_known=not is_first or resumed is not None,
            factor=resumed.factor if resumed else 1,
            rescale=rescale,
            float32=float32,
            n_threads=threads_for(work + costs.SMALL_PROBLEM * len(sizes)),
            order=self._order(),
        )
        report = None if self.watch is None else self._report
        folds = self.folds if is_first else None
        batch.solve(self.gram, self.problems, self.solutions, folds, self.settings, run, report)
        if logger.isEnabledFor(logging.DEBUG):
            self._log(run)
        imprecise = pending[self.solutions.progress["status"][pending] == Status.OUT_OF_PRECISION]
        if len(imprecise) and self.gram.precise is not None:
            precise = self.gram.precise()
            is_alike = (precise.features is None) == (self.gram.features is None)
            self.gram = precise if is_alike else precise.without_features()
            self._run_smo(imprecise, is_first=False, rescale=False)

    def _log(self, run: Run) -> None:
        gram, progress = self.gram, self.solutions.progress[run.pending]
        logger.debug(
            "SMO with %s, %s, %s and %s, %s, on %d threads: %d steps so far, %d refined, %s",
            type(gram.operator(0, 0)).__name__,
            type(gram.strategy()).__name__,
            type(gram.kernel).__name__,
            type(gram.bounded_sums).__name__,
            "float32 allowed" if run.float32 else "float64",
            run.n_threads,
            progress["n_steps"].sum(),
            np.count_nonzero(progress["aim"] < self.problems.tol[run.pending]),
            dict(Counter(Status(status).name for status in progress["status"])),
        )

    def _order(self) -> Indices | None:
        """The variables in their rows' order in a table, whose values are then quickest to read."""
        if (places := self.gram.places) is None:
            return None
        ranks = places * len(places) + np.arange(len(places))  # repeated rows share a place
        offsets = np.arange(len(self.problems)) * (ranks.max() + 1)
        keys: Indices = offsets.repeat(self.problems.sizes) + ranks[self.problems.rows]
        return keys.argsort(kind="stable")

    def _report(self) -> None:
        if self.watch is not None:
            self.watch(self.solutions)

    def _help(self, paused: Indices) -> Indices:
        """Help these problems, side by side where that pays, and return those that go on."""
        if not len(paused):
            return paused
        n_steps = np.maximum(self.solutions.progress["n_steps"], self.pauses)[paused]
        n_threads = n_side_by_side(self.gram, self.problems.sizes[paused], n_steps)
        goes_on = run_in_team(lambda k: self._at_pause(int(paused[k])), len(paused), n_threads)
        return paused[goes_on]

    @np.errstate(all="ignore")  # on whichever thread it runs
    def _at_pause(self, index: int) -> bool:
        """Help a problem that has paused, and tell whether it should go on."""
        progress, tol = self.solutions.progress[index], self.problems.tol[index]
        if progress["aim"] == tol or progress["status"] == Status.DIVERGED:
            return self._try_low_rank(index)
        n_steps, size = progress["n_steps"], self.problems.sizes[index]
        if n_steps >= self.settings.max_steps:
            if n_steps < size:  # too few for even an easy problem, so `max_iter` is to blame
                return False
        elif self._may_refine_on(index) and self._try_low_rank(index):
            return True
        progress["is_settled"], progress["aim"] = True, tol
        logger.debug("Problem %d settles for tol", index)
        return True

    def _may_refine_on(self, index: int) -> bool:
        """A small problem that has used up its steps for refining gets them once more."""
        progress = self.solutions.progress[index]
        if progress["status"] != Status.OUT_OF_STEPS:
            return False
        if progress["n_steps"] < progress["last_refining_step"]:
            return True
        if index in self.slow_to_refine or self.problems.sizes[index] > MOST_REFINED_BY_LOW_RANK:
            return False
        self.slow_to_refine.add(index)
        progress["last_refining_step"] = 0
        return True

    def _try_low_rank(self, index: int) -> bool:
        """Go on from a low-rank solve where that helps, and tell whether there is any hope."""
        progress, span = self.solutions.progress[index], self.problems.span(index)
        is_unstarted = progress["status"] == Status.RUNNING
        steps_left = self.settings.max_steps - progress["n_steps"]
        if progress["status"] == Status.DIVERGED:
            return False
        if steps_left <= 0 and not is_unstarted:
            return False
        problem, history = self.problems.only(index), self.histories.setdefault(index, [])
        now = measure(problem, self.solutions.coef[span], self.solutions.gradient[span])
        is_exhausted = index in self.proposals and self.proposals[index].is_final
        if not (is_exhausted or self.gram.is_remote):
            n_steps = max(progress["n_steps"], self.pauses[index])
            # Out of precision, the steps do not double, so no later attempt would be any better.
            is_last_chance = progress["status"] == Status.OUT_OF_PRECISION
            is_last_chance |= has_exact_factor(self.gram) and index in self.proposals
            limits = steps_left, self.settings.cache_bytes
            proposal = propose(self.gram, problem, n_steps, *limits, is_last_chance, self._report)
            if proposal is None:
                return True
            self.proposals[index] = proposal
            progress["n_steps"] += proposal.n_iter
            there = measure(problem, proposal.coef, proposal.gradient)
            if is_unstarted or proposal.w is not None or there.objective > now.objective:
                history.clear()
                return self._resume_from(index, proposal)
        history.append(now)
        if has_stalled(history, progress["n_steps"] // 2 + 1, len(problem.rows)):
            progress["status"] = Status.STALLED
        return bool(progress["status"] == Status.OUT_OF_STEPS)

    def _resume_from(self, index: int, proposal: Proposal) -> bool:
        """Adopt the proposal, and tell whether SMO can do anything from there."""
        progress = self.solutions.progress[index]
        self._adopt(index, proposal)
        noise = EPSILON * np.linalg.norm(proposal.coef * self.gram.diagonal[self._rows(index)])
        if np.abs(proposal.coef).max() >= self.coef_limit:
            progress["status"] = Status.DIVERGED
        elif proposal.w is not None and noise > self.problems.tol[index]:
            progress["status"] = Status.OUT_OF_PRECISION
        else:
            return True
        return False

    def _adopt(self, index: int, proposal: Proposal) -> None:
        solutions, span = self.solutions, self.problems.span(index)
        solutions.coef[span], solutions.gradient[span] = proposal.coef, proposal.gradient

    def _rows(self, index: int) -> Indices:
        return self.problems.rows[self.problems.span(index)]
