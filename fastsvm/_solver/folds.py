"""Cross-validation for the problems on which the compiled solver's own attempt at it fell short."""

from dataclasses import replace

import numpy as np

from fastsvm._kernels.gram import Gram
from fastsvm._solver.problems import Folds, Problems, Settings, Solutions
from fastsvm._solver.supervisor import solve


def complete_folds(
    gram: Gram, problems: Problems, solutions: Solutions, folds: Folds, settings: Settings
) -> None:
    """Solve each missing fold as a problem of its own, with its held-out rows fixed at zero."""
    for index, fold in np.argwhere(np.isnan(folds.multipliers[:, :, 0])):
        whole, span = problems.only(index), problems.span(index)
        is_out = folds.numbers[span] == fold
        lower, upper = np.where(is_out, 0, whole.lower), np.where(is_out, 0, whole.upper)
        totals = whole.totals
        if totals.any():
            room = whole.upper - whole.lower
            totals = totals * min(
                np.average(~is_out[s], weights=room[s]) for s, _ in whole.sides(0)
            )
        reduced = replace(whole, lower=lower, upper=upper, totals=totals, tol=folds.tol * whole.tol)
        solved = solve(gram, reduced, settings, start=solutions.coef[span].copy())
        sums = whole.linear - solved.gradient
        if gram.features is not None and solved.weights:
            sums = gram.features[whole.rows] @ solved.weights[0]
        folds.held_out[span][is_out] = sums[is_out]
        folds.multipliers[index, fold] = solved.multipliers[0]
