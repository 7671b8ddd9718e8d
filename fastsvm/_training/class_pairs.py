"""Poses the one-vs-one problems in batches, so that many classes cost little time and memory."""

from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

import numpy as np

from fastsvm._dual.formulations import Pairs
from fastsvm._dual.problems import Settings
from fastsvm._kernels.gram import Gram
from fastsvm._model.one_vs_one import class_pairs, machine_numbers
from fastsvm._training.pair_tables import joint_tables, own_tables, table_candidates, tables_pay
from fastsvm._typing import Floats, Indices

BATCH_VARIABLES = 1 << 18  # posed at once: enough to keep all threads busy, in some 20 MB

PILOT_PAIRS = 4  # solved first, to learn what share of the rows become support vectors


class PairBatch(NamedTuple):
    """Some pairs, and where their solutions belong in the model."""

    gram: Gram  # valid for their rows
    pairs: Pairs
    machines: Indices  # each pair's number
    coef_rows: Indices  # each variable's row of `dual_coef`


def batches(
    gram: Gram,
    members: Indices,
    counts: Indices,
    batch_variables: int,
    settings: Settings,
    coef: Floats,
) -> Iterator[PairBatch]:
    """The pairs of classes that both have rows. `members` lists the rows class by class.

    The caller solves each batch into `coef`, with a column per row, before it asks for the next.
    """
    if len(counts) == 2:  # the general way would show in a small fit
        signs, ends = np.repeat([1.0, -1.0], counts), np.array([0, len(members)])
        only = Pairs(ends, counts[:1], members, signs)
        yield PairBatch(gram, only, np.zeros(1, np.intp), np.zeros(len(members), np.intp))
        return
    firsts, seconds = class_pairs(len(counts))
    is_left = counts[firsts] * counts[seconds] > 0

    def posed(part: Gram, machines: Indices) -> Iterator[PairBatch]:
        machines = machines[is_left[machines]]
        is_left[machines] = False
        ends = np.cumsum(counts[firsts[machines]] + counts[seconds[machines]])
        cuts = np.flatnonzero(np.diff(ends // batch_variables)) + 1
        for chosen in np.split(machines, cuts) if len(machines) else []:
            yield _batch(part, chosen, members, counts)

    numbers = machine_numbers(len(counts))
    is_small, is_candidate = table_candidates(gram, counts)
    if is_small.any():
        for table, first, second in joint_tables(gram, members, counts, is_small):
            yield from posed(table, numbers[first, second - 1])
    if counts @ is_candidate > 2 * counts @ is_small:
        first, second = _pilot_pairs(np.flatnonzero(is_candidate & ~is_small))
        shares = []
        for pilot in posed(gram, numbers[first, second - 1]):
            yield pilot
            is_support = coef[pilot.coef_rows, pilot.pairs.rows] != 0
            shares += [part.mean() for part in np.split(is_support, pilot.pairs.starts[1:-1])]
        tol, n_classes = settings.relative_tol, int(is_candidate.sum())
        if shares and tables_pay(gram, tol, n_classes, median_low(shares)):
            tabulated = own_tables(gram, members, counts, is_candidate, settings)
            for table, first, second in tabulated:
                yield from posed(table, numbers[first, second - 1])
    yield from posed(gram, np.arange(len(firsts)))


def _pilot_pairs(classes: Indices) -> tuple[Indices, Indices]:
    """Pairs that lie far apart in the list, because classes with like names are often alike."""
    half = len(classes) // 2
    firsts = np.linspace(0, half, min(half, PILOT_PAIRS), endpoint=False, dtype=np.intp)
    return classes[firsts], classes[firsts + half]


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
