"""Every private name that the package imports from scikit-learn, so an upgrade breaks one file."""

from typing import Any

from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer, _PassthroughScorer
from sklearn.model_selection._validation import _fit_and_score as fit_and_score
from sklearn.model_selection._validation import _insert_error_scores as insert_error_scores
from sklearn.model_selection._validation import _score as score
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as report_fit_failures,
)
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import Hidden, Interval, StrOptions, validate_params
from sklearn.utils.metaestimators import _safe_split as split_rows
from sklearn.utils.validation import _check_method_params as take_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "Hidden",
    "Interval",
    "StrOptions",
    "fit_and_score",
    "insert_error_scores",
    "num_samples",
    "report_fit_failures",
    "score",
    "split_rows",
    "take_params",
    "take_rows",
    "validate_params",
]


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The scorers within one that bundles several."""
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else None


def only_predicts(scorer: Any) -> bool:
    """Whether a scorer is sure to use nothing of an estimator but its predictions."""
    scorers = named_scorers(scorer) or {"score": scorer}
    return all(isinstance(one, _BaseScorer | _PassthroughScorer) for one in scorers.values())


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))
