"""Measures the data's own units, from which the ranges of C, gamma and epsilon follow.

Every measure treats a row of weight k as k equal rows, and is unchanged by a shift of the data.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastsvm._typing import Floats, Indices, Matrix

# Distances are measured from this many rows to this many others. The ranges need them only to
# within a factor of two.
N_SOURCES, N_TARGETS = 200, 2000
# Rows are equal if their squared distance is below this share of their squared lengths.
ROUNDING = 1e-12
EXTREME = 1e290  # of a squared length. It leaves room for the range of gamma.

# Columns drown the others if each has this many times the median column's variance, and together
# they have this share of all variance.
DROWNING_RATIO, DROWNING_SHARE = 100, 0.95

# Targets are very skewed if their mean distance from the median is this many times the median one.
SKEWED = 8
OUTLIERS = 0.01  # the share of the distances that are capped in that mean


class Sample(NamedTuple):
    """Some training rows, in random order."""

    X: Matrix  # as float64
    weights: Floats  # all positive
    rows: Indices  # the position of each row of this X in the user's
    columns: Indices  # the same for its columns


class Scales(NamedTuple):
    """Distances are in the kernel's terms: Manhattan for "laplacian", and otherwise squared."""

    far: float = 1.0  # the median distance between two different rows
    near: float = 1.0  # the median distance from a row to the nearest different one
    weight: float = 1.0  # the mean weight of a row together with its copies


def draw_sample(X: Matrix, weights: Floats) -> Sample:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:N_TARGETS]
    points = X[rows].astype(np.float64, copy=False)
    if sp.issparse(points):  # without its empty columns, of which there may be millions
        columns, indices = np.unique(points.indices, return_inverse=True)
        parts = points.data, indices.astype(np.int32), points.indptr.astype(np.int32)
        points = sp.csr_array(parts, shape=(len(rows), max(len(columns), 1)))
    else:
        columns = np.arange(X.shape[1])
        points -= np.median(points[:N_SOURCES], axis=0)  # so that an offset does not cancel
    return Sample(points, weights[rows], rows, columns)


def measure(sample: Sample, kernel: str) -> Scales:
    X, weights = sample.X, sample.weights
    sources, source_weights = X[:N_SOURCES], weights[:N_SOURCES]
    lengths = row_norms(X, squared=True)
    if abs(X).max() > 0 and not 1 / EXTREME < lengths.max() < EXTREME:
        raise ValueError("The squared distances in X overflow or underflow float64. Scale X.")
    distances = np.square(pairwise_distances(sources, X))
    differ = distances > ROUNDING * (lengths[:N_SOURCES, None] + lengths)
    weight = float(source_weights.sum() / (source_weights / (~differ @ weights)).sum())
    if not differ.any():
        return Scales(weight=weight)
    if kernel == "laplacian":
        distances = pairwise_distances(sources, X, metric="manhattan")
    pair_weights = np.outer(source_weights / source_weights.max(), weights)  # which cannot overflow
    far = _median(distances[differ], pair_weights[differ])
    near = _median(distances.min(axis=1, where=differ, initial=np.inf), source_weights)
    return Scales(far, min(near, far), weight)


def target_spread(y: Floats, weights: Floats) -> float:
    """The median distance from the median, among the targets that differ from it.

    If most lie on a flat baseline, that says nothing of the peaks, and the mean distance counts.
    """
    distances = np.abs(y - _median(y, weights))
    counted = (distances > 0) & (weights > 0)
    if not counted.any():
        return 1.0
    distances, weights = distances[counted], weights[counted]
    # The farthest value never counts in full: it may be a slip, or a placeholder in many rows.
    cap = min(_quantile(distances, weights, 1 - OUTLIERS), np.unique(distances)[-2:][0])
    mean = float(np.average(np.minimum(distances, cap), weights=weights))
    return max(_median(distances, weights), mean / SKEWED)


def drowning_columns(sample: Sample) -> Indices:
    """The columns of X that leave the others no say in a distance, the widest first."""
    X = sample.X
    variances = mean_variance_axis(X, axis=0)[1] if sp.issparse(X) else X.var(axis=0)
    if not variances.any():
        return sample.columns[:0]
    typical = np.quantile(variances[variances > 0], 0.5, method="lower")
    wide = np.flatnonzero(variances > DROWNING_RATIO * typical)
    if variances[wide].sum() < DROWNING_SHARE * variances.sum():
        return sample.columns[:0]
    return sample.columns[wide[np.argsort(-variances[wide], kind="stable")]]


def _median(values: Floats, weights: Floats) -> float:
    return _quantile(values, weights, 0.5)


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    """Of two values that qualify, it is the lower, however the sum of the weights is rounded."""
    return float(np.quantile(values, share - 1e-9, weights=weights, method="inverted_cdf"))
