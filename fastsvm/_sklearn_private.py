"""Every private name of scikit-learn that the package uses, so that an upgrade breaks one file."""

from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = ["Interval", "StrOptions", "num_samples", "validate_params"]
