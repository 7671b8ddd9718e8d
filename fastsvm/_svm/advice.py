"""Tells the user why a fit fell short of `tol`, and what is likely to help."""

from typing import Any

from fastsvm._core.rounds import Status
from fastsvm._svm.training import Outcome


def shortfall(outcome: Outcome, params: dict[str, Any], oversized: list[Any]) -> str:
    """The text of a ConvergenceWarning."""
    reached = f"The violation reached is {outcome.violation:.2g}, against tol={params['tol']:g}."
    softer = "lower C" if "C" in params else "raise nu"
    if outcome.has_exact_weights:
        cause = (
            "coef_ and intercept_ are optimal, but the dual coefficients are not certified: "
            "their sum cancels too much for float64."
        )
        cure = f"To certify them, {softer} or raise tol."
    elif outcome.status == Status.OUT_OF_STEPS:
        cause = (
            f"Solver terminated early (max_iter={params['max_iter']}).  Consider pre-processing "
            "your data with StandardScaler or MinMaxScaler."
        )
        cure = "Otherwise raise max_iter."
    elif outcome.status == Status.CRAWLING:
        cause = "The solver has stalled: at its pace it would never reach tol."
        cure = f"The problem is ill-conditioned, so scale X, {softer} or raise tol."
    else:
        cause = "The solver has run out of float64 precision."
        cure = f"Raise tol, {softer} or scale the data."
    return " ".join([cause, reached, cure, *scaling_advice(oversized)])


def scaling_advice(oversized: list[Any]) -> list[str]:
    if not oversized:
        return []
    return [
        f"X is badly scaled: columns {oversized} are very large. StandardScaler would cure that."
    ]
