"""The private names of scikit-learn that a search needs to share work, and nothing else needs."""

from typing import Any

from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer, _PassthroughScorer
from sklearn.model_selection import GridSearchCV
from sklearn.model_selection._validation import _insert_error_scores as insert_error_scores
from sklearn.model_selection._validation import _score as score
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as report_fit_failures,
)
from sklearn.utils.metaestimators import _safe_split as split_rows
from sklearn.utils.validation import _check_method_params as take_params

__all__ = [
    "insert_error_scores",
    "report_fit_failures",
    "score",
    "split_rows",
    "take_params",
]

CALLED_METHODS = (
    "_check_refit_for_multimetric",
    "_format_results",
    "_get_routed_params_for_fit",
    "_get_scorers",
    "_select_best_index",
)
# Only scikit-learn's own `fit` calls these.
UNCALLED_METHODS = "_check_input_parameters", "_run_search"

if missing := [name for name in CALLED_METHODS if not hasattr(GridSearchCV, name)]:
    raise ImportError(f"scikit-learn's GridSearchCV lacks {missing}")


def overrides_the_search(search: GridSearchCV) -> bool:
    """Whether a subclass overrides a method that only scikit-learn's own `fit` would call."""
    return any(
        getattr(type(search), name, None) is not getattr(GridSearchCV, name, None)
        for name in UNCALLED_METHODS
    )


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The scorers within one that bundles several."""
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else None


def only_predicts(scorer: Any) -> bool:
    """Whether a scorer is sure to use an estimator and X for nothing but predictions."""
    scorers = named_scorers(scorer) or {"score": scorer}
    return all(isinstance(one, _BaseScorer | _PassthroughScorer) for one in scorers.values())


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))
