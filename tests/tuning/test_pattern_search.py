"""The search on surfaces whose best cell is known, with the parameters as their own exponents."""

import numpy as np
import pytest

from fastsvm._tuning.pattern_search import Axis, PatternSearch

AXIS = Axis(np.arange(-20.0, 21), first=[20, 24], step=2)


def explore(surface, **options):
    """The cells that were scored, and the best of them."""
    tried = []

    def evaluate(candidates):
        tried.extend((one["C"], one["gamma"]) for one in candidates)
        return np.array([surface(**one) for one in candidates])

    PatternSearch({"C": AXIS, "gamma": AXIS}, evaluate).run(**options)
    assert len(set(tried)) == len(tried)
    return tried, max(tried, key=lambda cell: np.fmax(surface(*cell), -np.inf))


@pytest.mark.parametrize("peak", [(2, 2), (1, 3), (-9, 0), (13, -7), (15, 15), (0, -11)])
def test_a_peak_is_found_between_the_steps_and_beyond_the_first_grid(peak):
    tried, best = explore(lambda C, gamma: -((C - peak[0]) ** 2) - (gamma - peak[1]) ** 2)
    assert best == peak
    assert len(tried) < 60  # of 1,681


def test_a_narrow_ridge_is_followed():
    assert explore(lambda C, gamma: -100 * abs(C + gamma - 4) - abs(C - 12))[1] == (12, -8)


def test_a_peak_just_before_the_ridge_s_end_is_found():
    def surface(C, gamma):
        return -abs(C + gamma - 4) - (100 if gamma > 1 else abs(gamma - 1) / 10)

    assert explore(surface)[1] == (3, 1)


def test_half_steps_go_on_while_they_gain():
    """No whole step leads from the first grid onto this crest."""

    def surface(C, gamma):
        return -abs(gamma - 9) if C == -1 else -20 - abs(C) - abs(gamma)

    assert explore(surface)[1] == (-1, 9)


def test_nothing_is_tried_beyond_a_fall():
    tried, _ = explore(lambda C, gamma: -abs(C + 4) - abs(gamma + 4))
    assert np.max(tried) == 4  # the first grid's own corner


def test_negligible_gains_are_not_pursued():
    tried, _ = explore(lambda C, gamma: 1 + 1e-6 * (C + gamma))
    assert np.max(tried) <= 7


def test_an_endless_rise_ends_at_the_limits():
    assert explore(lambda C, gamma: C - gamma)[1] == (20, -20)


def test_a_plateau_is_left_towards_a_larger_c():
    assert explore(lambda C, gamma: max(5 - abs(C - 12), 0))[1][0] == 12


def test_cells_without_a_score_lose():
    assert explore(lambda C, gamma: np.nan if C < 2 else -C - abs(gamma))[1] == (2, 0)


def test_a_far_c_is_tried_only_on_request():
    def surface(C, gamma):
        return 10 - abs(C - 16) - abs(gamma + 2) if C > 12 else -abs(C) - abs(gamma)

    assert explore(surface)[1] == (0, 0)
    assert explore(surface, tries_far_c=True)[1] == (16, -2)
