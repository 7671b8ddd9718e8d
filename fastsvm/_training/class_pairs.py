"""Poses the one-vs-one problems in batches, so that many classes cost little time and memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastsvm._dual.formulations import Pairs
from fastsvm._model.one_vs_one import class_pairs
from fastsvm._typing import Indices

BATCH_VARIABLES = 1 << 18  # posed at once: enough to keep all threads busy, in some 20 MB


class PlacedPairs(NamedTuple):
    """A batch of pairs, and where their solutions belong in the model."""

    machines: Indices  # each pair's number
    pairs: Pairs
    slots: Indices  # each variable's row of `dual_coef`


def batches(members: Indices, counts: Indices) -> Iterator[PlacedPairs]:
    """The pairs of classes that both have rows. `members` lists the rows class by class."""
    firsts, seconds = class_pairs(len(counts))
    machines = np.flatnonzero(counts[firsts] * counts[seconds])
    ends = np.cumsum(counts[firsts[machines]] + counts[seconds[machines]])
    class_starts = np.cumsum(counts) - counts
    for chosen in np.split(machines, np.flatnonzero(np.diff(ends // BATCH_VARIABLES)) + 1):
        # A run is one class's rows within one pair.
        own = np.column_stack([firsts[chosen], seconds[chosen]]).ravel()
        slots = np.column_stack([seconds[chosen] - 1, firsts[chosen]]).ravel()
        lengths = counts[own]
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        rows = members[np.arange(bounds[-1]) + np.repeat(class_starts[own] - bounds[:-1], lengths)]
        signs = np.repeat(1.0 - 2 * (np.arange(len(own)) % 2), lengths)
        pairs = Pairs(bounds[::2].copy(), bounds[1::2].copy(), rows, signs)
        yield PlacedPairs(chosen, pairs, np.repeat(slots, lengths))
