"""The client's hold on one problem's shards: it gives all the same task, and merges the reports."""

from collections.abc import Callable

import numpy as np
from distributed import Future

from fastsvm._dual.problems import Problems
from fastsvm._typing import Floats
from fastsvm.distributed._cluster import Job
from fastsvm.distributed._rows import Rows
from fastsvm.distributed._shard import Shard, gradient_of, report_of
from fastsvm.distributed._worker import GramRecipe


class ShardSet:
    """`workers` are those that have any of the problem's rows."""

    def __init__(self, rows: Rows, recipe: GramRecipe, problem: Problems, coef: Floats) -> None:
        self._cluster = rows.cluster
        self.workers: list[str] = []
        self._matrices: list[Future] = []
        self._states: list[Future] = []
        matrices = rows.shards()
        owners = rows.owners[problem.rows]
        for number, (worker, X) in enumerate(matrices):
            if len(own := np.flatnonzero(owners == number)):
                shard = Shard.of(recipe, problem, coef, own, rows.places[problem.rows[own]])
                self.workers.append(worker)
                self._matrices.append(X)
                self._states.append(self._cluster.send(worker, shard))

    def apply(self, task: Callable[..., Shard], *args: object) -> list[Future]:
        """Replace each shard by the task's result. Returns their reports."""
        self._states = [
            self._cluster.submit(worker, task, state, X, *args)
            for worker, state, X in zip(self.workers, self._states, self._matrices, strict=True)
        ]
        return self._ask(report_of)

    def fetch_gradient(self, gradient: Floats) -> Job[None]:
        for variables, values in (yield self._ask(gradient_of)):
            gradient[variables] = values

    def _ask(self, question: Callable[[Shard], object]) -> list[Future]:
        return [
            self._cluster.submit_brief(worker, question, state)
            for worker, state in zip(self.workers, self._states, strict=True)
        ]
