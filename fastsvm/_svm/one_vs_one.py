"""One machine per pair of classes, in scikit-learn's order: (0, 1), (0, 2), ..., (1, 2), ...

A row's coefficient against class c is kept in row c of `dual_coef_`, or in row c - 1 if its own
class comes before c.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsvm._core.voting import tally
from fastsvm._solver.formulations import Pairs
from fastsvm._typing import Floats, Indices

BATCH_VARIABLES = 1 << 18  # posed at once: enough to keep all threads busy, in some 20 MB


class Batch(NamedTuple):
    machines: Indices
    pairs: Pairs
    slots: Indices  # each variable's row of `dual_coef_`


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    firsts, seconds = np.triu_indices(n_classes, 1)
    return firsts, seconds


@lru_cache(maxsize=4)
def machine_numbers(n_classes: int) -> Indices:
    """The machine that each class's coefficients in each row of `dual_coef_` belong to."""
    firsts, seconds = class_pairs(n_classes)
    numbers = np.empty((n_classes, n_classes - 1), np.intp)
    numbers[firsts, seconds - 1] = numbers[seconds, firsts] = np.arange(len(firsts))
    return numbers


def reordered_pairs(order: Indices) -> tuple[Indices, Indices]:
    """Each pair's machine when the classes are listed in this order, and -1 if it is swapped."""
    firsts, seconds = (order[side] for side in class_pairs(len(order)))
    machines = machine_numbers(len(order))[firsts, seconds - (seconds > firsts)]
    return machines, np.where(firsts < seconds, 1, -1)


def batches(members: Indices, counts: Indices) -> Iterator[Batch]:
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
        yield Batch(chosen, pairs, np.repeat(slots, lengths))


def winners(decisions: Floats, n_classes: int) -> Indices:
    """The class with the most votes, and the first of them in a tie."""
    votes, _ = tally(decisions, n_classes, False)
    return np.asarray(votes.argmax(axis=0))


def winners_in_order(decisions: Floats, order: Indices) -> Indices:
    """As `winners`, with the ties settled as if the classes were listed in this order."""
    machines, signs = reordered_pairs(order)
    return order[winners(signs[:, None] * decisions[machines], len(order))]


def class_scores(decisions: Floats, n_classes: int) -> Floats:
    """Each class's votes, plus under a third of a vote that grows with its summed decisions."""
    votes, sums = tally(decisions, n_classes, True)
    return np.ascontiguousarray((votes + sums / (3 * (np.abs(sums) + 1))).T)
