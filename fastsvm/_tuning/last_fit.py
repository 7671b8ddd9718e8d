"""Gives the last fit of a search more digits, where they cost next to nothing.

Two fits of one problem agree only to about `tol`. With the further digits, a small model no longer
depends on the order of its rows, or on whether they are weighted or repeated. scikit-learn's
`check_estimator` asks for that to seven digits.
"""

from typing import Any

from fastsvm._estimators.svc import SVC
from fastsvm._estimators.svr import SVR
from fastsvm._typing import Array, Floats, Matrix

MOST_ROWS = 200  # a fit then takes milliseconds, among the search's hundred
FINER = 1e-7  # times `tol`. From the default, that leaves three digits beyond those seven
MOST_STEPS_PER_ROW = 100  # an ill-conditioned problem, which needs more, keeps its `tol`


class Probe:
    """A fit that may fall short without a warning. `catch_warnings` would affect every thread."""

    def _report_shortfall(self, *_: Any) -> None:
        pass


class ProbeSVC(Probe, SVC):
    pass


class ProbeSVR(Probe, SVR):
    pass


def finest_tol(svm: SVC | SVR, X: Matrix, y: Array, weights: Floats) -> float:
    """A finer one than the SVM's own if its fit is small and soon proved to that, else its own."""
    if len(y) > MOST_ROWS or not FINER * svm.tol:
        return float(svm.tol)
    params = svm.get_params() | {"tol": FINER * svm.tol, "max_iter": MOST_STEPS_PER_ROW * len(y)}
    is_svc = isinstance(svm, SVC)
    probe = ProbeSVC(**params | {"probability": False}) if is_svc else ProbeSVR(**params)
    return float(svm.tol if probe.fit(X, y, weights).fit_status_ else probe.tol)
