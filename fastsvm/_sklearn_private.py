"""The private names that the estimators import from scikit-learn, so an upgrade breaks one file.

Those that only the search needs are in model_selection/_sklearn_private.py.
"""

from sklearn.svm import _classes as unpatched_svm  # where `patch_sklearn` changes nothing
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import Hidden, Interval, StrOptions, validate_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "Hidden",
    "Interval",
    "StrOptions",
    "num_samples",
    "take_rows",
    "unpatched_svm",
    "validate_params",
]
