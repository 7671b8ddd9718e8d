"""A kernel's metric against a few rows, for which a layout would cost more than it saves."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from fastsvm._core.kernels.moments import distances
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import LARGEST_CANCELLED
from fastsvm._typing import Floats, Matrix

COLUMNS_PER_ENTRY = 16  # a row is made dense only if that costs less than a pass over the sources


def direct_metric(formula: Formula, sources: Matrix, X: Matrix) -> Floats | None:
    """A row per source and a column per row of X, or None if only a layout will do."""
    if sp.issparse(sources) and (
        formula.metric == "manhattan" or X.shape[1] > COLUMNS_PER_ENTRY * sources.nnz
    ):
        return None
    X = X.toarray() if sp.issparse(X) else X
    if not formula.is_radial:
        return np.asarray(sources @ X.T)
    X = np.ascontiguousarray(X, np.float64)
    if not sp.issparse(sources):
        sources, is_squared = np.ascontiguousarray(sources, np.float64), formula.metric == "squared"
        return np.array([distances(sources, x, is_squared) for x in X]).T
    norms = row_norms(sources, squared=True)
    if not -formula.scale * norms.max() <= LARGEST_CANCELLED:
        return None
    return np.asarray(
        np.maximum(norms[:, None] + row_norms(X, squared=True) - 2 * (sources @ X.T), 0)
    )
