"""Poses the one-vs-one problems in batches, so that many classes cost little time and memory.

A pair of small classes would spend most of its time on packing its rows and on kernel values that
other pairs compute too. So their values are computed once, in tables of a fixed size.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastsvm._dual.formulations import Pairs
from fastsvm._kernels.gram import Gram
from fastsvm._model.one_vs_one import class_pairs
from fastsvm._typing import Indices, Mask

BATCH_VARIABLES = 1 << 18  # posed at once: enough to keep all threads busy, in some 20 MB

# A table has at most this many rows (25 MB). The size is fixed, so `cache_size` changes no model.
TABLE_ROWS = 1792
# A pair of larger classes often needs only a small share of its values. Measured on easy and hard
# data, a table breaks even at about this many rows per class times the root of a value's cycles.
CLASS_ROWS_PER_ROOT_COST, LARGEST_TABULATED_CLASS = 14, 128
FEWEST_TABULATED_CLASSES = 4  # fewer share too little
# In cycles per value. A cheaper kernel is as quick to compute as to look up.
LEAST_TABULATED_COST = 4


class PairBatch(NamedTuple):
    """Some pairs, and where their solutions belong in the model."""

    gram: Gram  # valid for their rows
    pairs: Pairs
    machines: Indices  # each pair's number
    coef_rows: Indices  # each variable's row of `dual_coef`


def batches(
    gram: Gram, members: Indices, counts: Indices, batch_variables: int
) -> Iterator[PairBatch]:
    """The pairs of classes that both have rows. `members` lists the rows class by class."""
    firsts, seconds = class_pairs(len(counts))
    for machines, classes in _by_table(gram, counts):
        part = gram
        if classes is not None:
            part = gram.tabulated(members[np.repeat(classes, counts)])
        ends = np.cumsum(counts[firsts[machines]] + counts[seconds[machines]])
        cuts = np.flatnonzero(np.diff(ends // batch_variables)) + 1
        for chosen in np.split(machines, cuts) if len(cuts) else [machines]:
            yield _batch(part, chosen, members, counts)


def _by_table(gram: Gram, counts: Indices) -> Iterator[tuple[Indices, Mask | None]]:
    """Sets of machines, each with the classes to tabulate for it, if any."""
    firsts, seconds = class_pairs(len(counts))
    is_left = counts[firsts] * counts[seconds] > 0
    largest = min(CLASS_ROWS_PER_ROOT_COST * gram.kernel.cost**0.5, LARGEST_TABULATED_CLASS)
    is_small = (counts > 0) & (counts <= largest)
    is_dear = gram.kernel.cost > LEAST_TABULATED_COST and not gram.kernel.serial
    if is_dear and np.count_nonzero(is_small) >= FEWEST_TABULATED_CLASSES:
        # Small classes form groups, and each two groups share a table.
        ends = np.cumsum(counts * is_small)
        group_rows = TABLE_ROWS // 2 - counts[is_small].max()
        groups = np.where(is_small, 0 if ends[-1] <= TABLE_ROWS else ends // group_rows, -1)
        machines = np.flatnonzero(is_small[firsts] & is_small[seconds])
        is_left[machines] = False
        low, high, last = groups[firsts[machines]], groups[seconds[machines]], groups.max()
        # Pairs within one group use a table that it shares with a neighbour.
        low, high = np.minimum(low, max(last - 1, 0)), np.minimum(high + (low == high), last)
        tables = low * (last + 1) + high
        order = np.argsort(tables, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(tables[order])) + 1):
            yield machines[part], (groups == low[part[0]]) | (groups == high[part[0]])
    if is_left.any():
        yield np.flatnonzero(is_left), None


def _batch(gram: Gram, machines: Indices, members: Indices, counts: Indices) -> PairBatch:
    firsts, seconds = (classes[machines] for classes in class_pairs(len(counts)))
    # A run is one class's rows within one pair.
    own = np.column_stack([firsts, seconds]).ravel()
    coef_rows = np.column_stack([seconds - 1, firsts]).ravel()
    lengths, class_starts = counts[own], np.cumsum(counts) - counts
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    rows = members[np.arange(bounds[-1]) + np.repeat(class_starts[own] - bounds[:-1], lengths)]
    signs = np.repeat(1.0 - 2 * (np.arange(len(own)) % 2), lengths)
    pairs = Pairs(bounds[::2].copy(), bounds[1::2].copy(), rows, signs)
    return PairBatch(gram, pairs, machines, np.repeat(coef_rows, lengths))
