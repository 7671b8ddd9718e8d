"""The recent fits: their solutions, to start from, and what their kernel values cost.

A start changes only the way to the optimum, so here fingerprints need no confirmation.
"""

from collections import deque
from math import inf, log
from typing import NamedTuple, Self

import numpy as np

from fastsvm._core.kernels.fingerprints import fingerprints
from fastsvm._model.record import DualStart
from fastsvm._sharing.rows import Index, sample
from fastsvm._typing import Array, Floats

MOST_FITS = 64  # several candidates on each of ten folds, and quick to search

# A fit is too far to start from once its `distance` reaches 1, as any one of these makes it.
FAR_C_RATIO = 1e3
FAR_GAMMA_RATIO = 1.5
FAR_SHARE_OF_ROWS = 0.3  # that only one of the two fits has
# Other parameters never rule a start out, but one with the same is preferred by so much.
OTHER_PARAMETERS = 0.05


class Task(NamedTuple):
    """What decides a fit's solution. An *example* is a row with its target and its weight."""

    kind: object  # what must be the same in a fit to start from
    C: float
    gamma: float  # 1 for the linear kernel
    others: object  # nu and epsilon
    rows: Array  # the fingerprint of each training row
    examples: Array  # of each example, distinct even if it is repeated

    @classmethod
    def examples_of(cls, rows: Array, targets: Floats, sample_weight: Floats) -> Array:
        keys = rows + fingerprints(np.column_stack([targets, sample_weight]))
        index = Index.of(keys)
        if (index.keys[1:] == index.keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            keys[order] += (np.arange(len(keys)) - index.keys.searchsorted(index.keys)).view("u8")
        return keys


class PastFit(NamedTuple):
    """A fit that has ended."""

    task: Task
    rows: Index
    solution: DualStart | None  # if it is safe to start from
    avoidable: float  # the cycles that a table would have saved it
    time: int  # on the clock of SharedWork

    @classmethod
    def of(cls, task: Task, solution: DualStart | None, avoidable: float, time: int) -> Self:
        return cls(task, Index.of(task.rows), solution, avoidable, time)

    @property
    def nbytes(self) -> int:
        arrays = self.task.rows, self.task.examples, *self.rows, *(self.solution or ())
        return sum(array.nbytes for array in arrays)

    def distance(self, task: Task, limit: float) -> float:
        """How poor a start this is for the task. It may be infinite if it exceeds the limit."""
        ours = self.task
        if self.solution is None or ours.kind != task.kind:
            return inf
        distance = (
            _log_ratio(ours.C, task.C) / log(FAR_C_RATIO) * (2 if ours.C > task.C else 1)
            + _log_ratio(ours.gamma, task.gamma) / log(FAR_GAMMA_RATIO)
            + OTHER_PARAMETERS * (ours.others != task.others)
        )
        if distance >= limit:
            return inf
        positions = self.rows.find(sample(task.rows))
        is_known = positions >= 0
        # Repeated examples are numbered upward from their common fingerprint.
        gaps = (ours.examples[positions] - sample(task.examples)).view(np.int64)
        n_changed = np.count_nonzero(is_known & (np.abs(gaps) > len(task.rows) + len(ours.rows)))
        n_same = (np.count_nonzero(is_known) - n_changed) * len(task.rows) / len(positions)
        unshared = 1 - n_same / max(len(task.rows), len(ours.rows))
        return distance + abs(unshared) / FAR_SHARE_OF_ROWS


class History:
    """The last fits, the latest first, and the `nbytes` that they take."""

    def __init__(self) -> None:
        self._fits: deque[PastFit] = deque()
        self.nbytes = 0

    def add(self, fit: PastFit) -> None:
        self._fits.appendleft(fit)
        self.nbytes += fit.nbytes

    def trim(self, n_bytes: int) -> None:
        while self._fits and (self.nbytes > n_bytes or len(self._fits) > MOST_FITS):
            self.nbytes -= self._fits.pop().nbytes

    def avoidable(self, rows: Array, least_share: float, since: int = 0) -> float:
        """The cycles that a table would have saved later fits that had such a share of the rows."""
        keys = sample(rows)
        fits = (fit for fit in self._fits if fit.avoidable and fit.time > since)
        return sum(fit.avoidable for fit in fits if fit.rows.share_of(keys) >= least_share)

    def start_for(self, task: Task) -> DualStart | None:
        """The nearest solution, if any is near, cut down to the task's examples."""
        nearest, least = None, 1.0
        for fit in self._fits:
            if (distance := fit.distance(task, least)) < least:
                nearest, least = fit, distance
        if nearest is None or nearest.solution is None:
            return None
        support, dual_coef = nearest.solution
        positions = Index.of(task.examples).find(nearest.task.examples[support])
        # Scaling keeps the coefficients' sum, which clipping them to a smaller C would upset.
        factor = task.C / nearest.task.C if task.C < nearest.task.C < inf else 1
        return DualStart(positions[positions >= 0], factor * dual_coef[:, positions >= 0])


def _log_ratio(first: float, second: float) -> float:
    if first == second:
        return 0
    return abs(log(first) - log(second)) if first and second else inf
