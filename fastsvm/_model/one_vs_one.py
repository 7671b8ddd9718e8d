"""One machine per pair of classes, in scikit-learn's order: (0, 1), (0, 2), ..., (1, 2), ...

A row's coefficient against class c is kept in row c of `dual_coef_`, or in row c - 1 if its own
class comes before c.
"""

from functools import lru_cache

import numpy as np

from fastsvm._core.predict.voting import count_votes, sum_decisions
from fastsvm._model.record import KernelModel
from fastsvm._typing import Floats, Indices


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """Each machine's first class, and its second."""
    firsts, seconds = np.triu_indices(n_classes, 1)
    return firsts, seconds


@lru_cache(maxsize=4)
def machine_numbers(n_classes: int) -> Indices:
    """The machine that each class's coefficients in each row of `dual_coef_` belong to."""
    if n_classes == 1:  # a model without classes
        return np.zeros((1, 1), np.intp)
    firsts, seconds = class_pairs(n_classes)
    numbers = np.empty((n_classes, n_classes - 1), np.intp)
    numbers[firsts, seconds - 1] = numbers[seconds, firsts] = np.arange(len(firsts))
    return numbers


def reordered_pairs(order: Indices) -> tuple[Indices, Indices]:
    """Each pair's machine when the classes are listed in this order, and -1 if it is swapped."""
    firsts, seconds = (order[classes] for classes in class_pairs(len(order)))
    machines = machine_numbers(len(order))[firsts, seconds - (seconds > firsts)]
    return machines, np.where(firsts < seconds, 1, -1)


def elect(model: KernelModel, decisions: Floats, break_ties: bool) -> Indices:
    """Each row's class by the votes. With `break_ties`, a tie goes to the more confident class."""
    if break_ties and model.n_classes > 2:
        return np.asarray(class_scores(decisions, model.n_classes).argmax(axis=1))
    if model.tie_order is not None and not break_ties:
        return winners_in_order(decisions, model.tie_order)
    if model.n_classes == 2:
        return np.asarray(decisions[0] <= 0, np.intp)
    return winners(decisions, model.n_classes)


def winners(decisions: Floats, n_classes: int) -> Indices:
    """The class with the most votes, and the first of them in a tie."""
    votes = count_votes(decisions, n_classes, False)
    return np.asarray(votes.argmax(axis=0))


def winners_in_order(decisions: Floats, order: Indices) -> Indices:
    """As `winners`, with the ties settled as if the classes were listed in this order."""
    machines, signs = reordered_pairs(order)
    return order[winners(signs[:, None] * decisions[machines], len(order))]


def class_scores(decisions: Floats, n_classes: int) -> Floats:
    """Each class's votes, plus under a third of a vote that grows with its summed decisions."""
    votes, sums = count_votes(decisions, n_classes, True), sum_decisions(decisions, n_classes)
    return np.ascontiguousarray((votes + sums / (3 * (np.abs(sums) + 1))).T)
