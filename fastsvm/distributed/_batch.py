"""Solves a batch of problems on a cluster, each either whole on one worker or spread over all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from distributed import Future

from fastsvm._core.smo.status import Status
from fastsvm._dual.problems import Folds, Problems, Settings, Solutions
from fastsvm._dual.supervisor import Watcher
from fastsvm._typing import Floats, Indices
from fastsvm.distributed import _rounds
from fastsvm.distributed._cluster import Job
from fastsvm.distributed._rows import Rows, take
from fastsvm.distributed._whole import extract_group, solve_group, store_group
from fastsvm.distributed._worker import GramRecipe

# With this many tasks for each worker, few stand idle while the last ones finish.
TASKS_PER_WORKER = 4
LARGEST_GROUP = 1 << 18  # variables in one such task, whose problems then take some 10 MB
# Spread problems in progress at once, so that one's products fill another's serial phases.
OVERLAPPING_PROBLEMS = 4


def goes_pair_by_pair(rows: Rows, problems: Problems) -> bool:
    """Whether whole problems keep all workers busy, and each of those may have a copy of X."""
    work, n_workers = np.square(problems.sizes, dtype=float), len(rows.cluster.workers)
    return bool(work.sum() >= TASKS_PER_WORKER * n_workers * work.max()) and rows.may_copy()


@dataclass(frozen=True)
class ClusterBatch:
    """The arguments of supervisor.py's `solve`, with `rows` and `recipe` in place of a Gram."""

    rows: Rows
    recipe: GramRecipe
    diagonal: Floats  # of the kernel matrix
    problems: Problems
    settings: Settings
    start: Floats | None
    folds: Folds | None = None  # filled in only for the problems that are solved whole
    watch: Watcher | None = None

    def solve(self) -> Solutions:
        cluster, solutions = self.rows.cluster, Solutions.starting_at(self.problems, self.start)
        with np.errstate(all="ignore"):  # an overflow shows in the solution
            cluster.persevere(lambda: cluster.run(self._jobs(solutions)))
        return solutions

    def _jobs(self, solutions: Solutions) -> list[Job[None]]:
        """For the problems that have not ended. Jobs of one kind draw on one queue."""
        workers, sizes = self.rows.cluster.workers, self.problems.sizes
        pending = np.flatnonzero(solutions.progress["status"] == Status.RUNNING)
        pending = pending[np.argsort(-sizes[pending], kind="stable")]
        copies = self.rows.copies() if goes_pair_by_pair(self.rows, self.problems) else None
        # Without copies, a task's rows are gathered, and so are limited as a working set's are.
        limit = np.clip(self.rows.shape[0] // 2, _rounds.WORKING_SET, _rounds.LARGEST_WORKING_SET)
        limit = LARGEST_GROUP if copies else int(limit)
        is_whole = (sizes[pending] <= limit) | bool(copies)
        spread, groups = iter(pending[~is_whole]), self._groups(pending[is_whole], limit)
        jobs = [self._solve_spread(spread, solutions) for _ in range(OVERLAPPING_PROBLEMS)]
        # A second job gathers a worker's next rows while it solves.
        for worker in workers if copies else 2 * workers:
            jobs.append(
                self._solve_whole(groups, solutions, worker, copies[worker] if copies else None)
            )
        return jobs

    def _groups(self, chosen: Indices, limit: int) -> Iterator[Indices]:
        """Runs of problems with at most `limit` variables, unless one alone has more.

        A long run reuses its working memory, but runs shorten so that the workers end together.
        """
        n_runs = TASKS_PER_WORKER * len(self.rows.cluster.workers)
        starts, first = np.concatenate([[0], np.cumsum(self.problems.sizes[chosen])]), 0
        while first < len(chosen):
            end = starts[first] + min(limit, (starts[-1] - starts[first]) // n_runs)
            stop = max(int(starts.searchsorted(end, "right")) - 1, first + 1)
            yield chosen[first:stop]
            first = stop

    def _solve_whole(
        self, groups: Iterator[Indices], solutions: Solutions, worker: str, copy: Future | None
    ) -> Job[None]:
        cluster = self.rows.cluster
        for chosen in groups:
            used, group = extract_group(self.problems, self.start, self.folds, chosen)
            if copy is None:
                rows = self.rows.gather(used, worker)
            else:
                rows = cluster.submit_brief(worker, take, copy, used)
            given = rows, cluster.send(worker, group), self.recipe, self.settings
            (result,) = yield [cluster.submit(worker, solve_group, *given)]
            store_group(self.problems, solutions, self.folds, chosen, result)
            self._show(solutions)

    def _solve_spread(self, queue: Iterator[int], solutions: Solutions) -> Job[None]:
        for index in queue:
            span, one = self.problems.span(index), slice(index, index + 1)
            views = Solutions(
                solutions.coef[span],
                solutions.gradient[span],
                solutions.multipliers[one],
                solutions.tops[one],
                solutions.progress[one],
                primal={},
            )
            problem = self.problems.only(index)
            yield from _rounds.SpreadProblem(
                self.rows,
                self.recipe,
                self.diagonal,
                problem,
                views,
                self.settings,
                lambda: self._show(solutions),
            ).solve()

    def _show(self, solutions: Solutions) -> None:
        if self.watch is not None:
            self.watch(solutions)
