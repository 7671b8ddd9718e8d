"""Chooses, from the data's shape, the fastest accurate way to compute a built-in kernel."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm._core.formula_kernel import FormulaKernel
from fastsvm._core.moments import column_moments, distances
from fastsvm._core.points import Points
from fastsvm._kernels.columns import frequent_columns, row_norms, split
from fastsvm._kernels.formulas import Formula
from fastsvm._typing import Array, Floats, Matrix

SAMPLE_ROWS = 256  # enough to place a centre, and to tell a column's share of zeros

# Up to this width a distance is computed directly: the subtractions cost less than the exponential.
NARROW = 16
# |x - z|² = |x|² + |z|² - 2 x'z loses digits. This is the largest exponent that may cancel.
LARGEST_CANCELLED = 1e3

# Cycles per float32 entry: for a feature in a full tile, for a feature of a query that lists its
# non-zeros, for a column shared through the inverted index, and for the kernel's shape.
DENSE_COST, LISTED_COST, INDEXED_COST, SHAPE_COST = 1 / 14, 1 / 5, 3.0, 1.0


class Norms(NamedTuple):
    """Of each row: squared, except that the rare part's is in the kernel's own metric."""

    dense: Floats
    rare: Floats


class Layout:
    """The sources of a kernel, and a recipe that lays out any targets to match them."""

    def __init__(self, formula: Formula, sources: Matrix) -> None:
        self._given = formula
        self._frequent, overlap = None, 0.0
        if sp.issparse(sources):
            self._frequent, overlap = frequent_columns(sources)
        dense, rare = split(sources, self._frequent)
        width = dense.shape[1]
        means, _, filled = column_moments(
            np.ascontiguousarray(dense[:: 1 + len(dense) // SAMPLE_ROWS])
        )
        # Centring keeps a radial kernel's digits. A column of mostly zeros has no offset to remove.
        is_centred = (filled > 0.5) & formula.is_radial
        self._centre = np.where(is_centred, means, 0)
        self.norms = self._norms(dense, rare)

        costs = width * DENSE_COST, float(np.maximum(filled, is_centred).sum()) * LISTED_COST
        self.is_expanded = (
            formula.metric == "squared"
            and width > NARROW
            and -formula.scale * self.norms.dense.max() <= LARGEST_CANCELLED
        )
        if self.is_expanded:
            formula = formula._replace(metric="dot", scale=-2 * formula.scale)
        self._formula = formula
        self._skip_zeros = formula.metric == "dot" and costs[1] < costs[0]
        per_row = costs[self._skip_zeros] * (1 if formula.metric == "dot" else 2)
        self.cost = per_row + overlap * INDEXED_COST + SHAPE_COST
        self._sources = self._points(dense, rare, self.norms)

    @property
    def width(self) -> int:
        """The number of columns that are held dense."""
        return len(self._centre)

    def kernel(self, targets: Matrix | None = None) -> FormulaKernel:
        """Between the sources and these targets, or among the sources."""
        points = self._sources
        if targets is not None:
            dense, rare = split(targets, self._frequent)
            points = self._points(dense, rare, self._norms(dense, rare))
        return FormulaKernel(self._sources, points, self._formula, self._skip_zeros, self.cost)

    def _norms(self, dense: Array, rare: Matrix | None) -> Norms:
        power = 1 if self._given.metric == "manhattan" else 2
        rare_norms = np.zeros(len(dense)) if rare is None else row_norms(rare, power)
        return Norms(distances(dense, self._centre), rare_norms)

    def _points(self, dense: Array, rare: Matrix | None, norms: Norms) -> Points:
        if self.is_expanded:
            terms = -(norms.dense + norms.rare) / 2
        else:
            terms = norms.rare if self._given.is_radial else np.zeros(len(dense))
        return Points(dense, self._centre, rare, terms)
