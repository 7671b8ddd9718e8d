"""Offers the Gauss transform for the RBF kernel on many rows of a few columns.

Each of its uses compares estimated costs. Those rest on a sample of the rows, which is taken here.
"""

import numpy as np
from scipy.spatial.distance import cdist

from fastsvm._core.kernels.bounded_sums import TiledSums
from fastsvm._core.kernels.gauss_transform import MOST_COLUMNS, REACHES, GaussTransform
from fastsvm._core.kernels.kernel import Kernel
from fastsvm._kernels.columns import split
from fastsvm._kernels.formulas import LOG2_E, Formula
from fastsvm._typing import Floats, Matrix

# With fewer pairs of rows than this, all their values take only some hundredths of a second.
FEWEST_PAIRS = 1 << 24
# Beyond this factor from 1, gamma could make a squared distance underflow or overflow on its way.
GAMMA_RANGE = 1e200

SAMPLE_ROWS = 128  # of each side: their pairs tell a share of one in a thousand
OUTER_SHARE = 0.02  # of the sample, at each end of each column, may be outliers
PATCH_ALLOWANCE = 1.5  # a patch's sources lie within about this multiple of a target's own reach


def has_transform(formula: Formula, sources: Matrix, n_targets: int) -> bool:
    """Whether the transform applies, and the sums are large enough to look at it."""
    return bool(
        (formula.metric, formula.shape) == ("squared", "decay")
        and sources.shape[1] <= MOST_COLUMNS
        and sources.shape[0] * n_targets >= FEWEST_PAIRS
        and 1 / GAMMA_RANGE < -formula.scale < GAMMA_RANGE
    )


def gauss_transform(
    formula: Formula,
    sources: Matrix,
    targets: Matrix,
    kernel: Kernel,
    error_factors: Floats | None = None,
) -> GaussTransform:
    """`kernel` is between the same rows. Sums have error bounds only if its own are given."""
    scale = np.sqrt(-formula.scale / LOG2_E)
    dense_sources = split(sources, None)[0]
    dense_targets = dense_sources if targets is sources else split(targets, None)[0]
    sample = sample_rows(dense_targets)
    with np.errstate(over="ignore"):
        distances = scale * cdist(sample_rows(dense_sources, seed=1), sample)
    shares = [float(np.mean(distances < PATCH_ALLOWANCE * reach)) for reach in REACHES]
    outer = int(OUTER_SHARE * len(sample))
    core = np.sort(sample, axis=0)[[outer, -1 - outer]]
    bounded_sums = None if error_factors is None else TiledSums(kernel, error_factors)
    return GaussTransform(dense_sources, dense_targets, kernel, bounded_sums, scale, core, shares)


def sample_rows(X: Matrix, seed: int = 0) -> Floats:
    """Not at even steps, which could follow a raster's lines."""
    if X.shape[0] > SAMPLE_ROWS:
        X = X[np.random.default_rng(seed).integers(X.shape[0], size=SAMPLE_ROWS)]
    return split(X, None)[0].astype(np.float64)
