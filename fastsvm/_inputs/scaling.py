"""Finds the columns that make a fit hard, so that a warning can name them."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from fastsvm._typing import Matrix

# A column this many times larger than the typical one, or than 1, is named in a warning.
BADLY_SCALED = 100
MAX_NAMED_COLUMNS = 5


def oversized_columns(estimator: BaseEstimator, X: Matrix) -> list[Any]:
    """Their names if the estimator knows them, else their positions. The largest come first."""
    if sp.issparse(X):
        sizes = np.zeros(X.shape[1], X.dtype)
        np.maximum.at(sizes, X.indices, np.abs(X.data))
    else:
        sizes = np.maximum(X.max(axis=0), -X.min(axis=0).astype(np.float64))
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1
    largest = np.argsort(-sizes, kind="stable")[:MAX_NAMED_COLUMNS]
    oversized = largest[sizes[largest] > BADLY_SCALED * min(typical, 1)]
    names = getattr(estimator, "feature_names_in_", np.arange(len(sizes)))
    return list(names[oversized].tolist())
