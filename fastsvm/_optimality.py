"""The optimality conditions of the dual problem, for the solvers that are written in Python.

A coefficient's slope is the objective's derivative as it rises, or as it falls. A point is optimal
if, among the variables that share a fixed sum, no slope upward exceeds a slope downward. The
compiled solver has the same definitions in src/smo/subproblem.pyx.
"""

import numpy as np

from fastsvm._typing import Floats


def slopes(
    coef: Floats, gradient: Floats, lower: Floats, upper: Floats, epsilon: float
) -> tuple[Floats, Floats]:
    """Upward and downward. They are -inf and inf where a bound forbids the move."""
    up = down = gradient
    if epsilon:
        up = gradient - np.where(coef >= 0, epsilon, -epsilon)
        down = gradient - np.where(coef > 0, epsilon, -epsilon)
    return np.where(coef >= upper, -np.inf, up), np.where(coef <= lower, np.inf, down)
