"""How near one problem is to its optimum, and whether it will ever arrive."""

from typing import NamedTuple

import numpy as np

from fastsvm._dual.problems import Problems
from fastsvm._optimality import slopes
from fastsvm._typing import Floats

# A fit is hopeless if its pace needs more steps than the first number per variable, plus the
# second number. A healthy one needs fewer than 100 per variable.
HORIZON_PER_VARIABLE, LEAST_HORIZON = 1e5, 1e7

# The violation is erratic. It counts as falling if its best over this many pauses is below this
# share of its best before them.
RECENT_PAUSES, REAL_DECLINE = 2, 0.75


class Measures(NamedTuple):
    """How near one point is to the optimum."""

    objective: float
    violation: float  # of the optimality conditions, which `tol` bounds
    duality_gap: float  # a bound on what the objective can still gain


def measure(problem: Problems, coef: Floats, gradient: Floats) -> Measures:
    objective = coef @ (problem.linear + gradient) / 2 - problem.epsilon * np.abs(coef).sum()
    up, down = slopes(coef, gradient, problem.lower, problem.upper, problem.epsilon)
    violation = duality_gap = 0.0
    for side, _ in problem.sides(0):
        top, bottom = up[side].max(), down[side].min()
        if top > bottom:
            multiplier = (top + bottom) / 2
            violation = max(violation, top - bottom)
            duality_gap += np.maximum(up[side] - multiplier, 0) @ (problem.upper - coef)[side]
            duality_gap += np.maximum(multiplier - down[side], 0) @ (coef - problem.lower)[side]
    return Measures(float(objective), float(violation), float(duality_gap))


def has_stalled(history: list[Measures], n_steps: int, n_variables: int) -> bool:
    """Whether neither the violation nor the objective is getting anywhere.

    `history` has an entry per pause (see supervisor.py), with `n_steps` between the last two.
    """
    if len(history) <= RECENT_PAUSES:
        return False
    violations = [entry.violation for entry in history]
    if min(violations[-RECENT_PAUSES:]) < REAL_DECLINE * min(violations[:-RECENT_PAUSES]):
        return False
    pace = (history[-1].objective - history[-2].objective) / n_steps
    horizon = HORIZON_PER_VARIABLE * n_variables + LEAST_HORIZON
    return not pace * horizon > min(entry.duality_gap for entry in history)
