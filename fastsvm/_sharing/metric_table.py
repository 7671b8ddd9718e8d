"""The dot products or distances among some rows, from which any kernel of that metric follows."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
import scipy.sparse as sp

from fastsvm._core import costs
from fastsvm._core.kernels.fingerprints import recognise
from fastsvm._core.kernels.linear_sums import LinearSums
from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.kernels.tabulation import fill_rectangle, fill_triangle
from fastsvm._inputs.storage import n_bytes
from fastsvm._kernels.columns import dense_if_cheap
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.gram import LARGEST_VALUE, Gram, formula_sums, in_float32_range
from fastsvm._kernels.layout import LARGEST_CANCELLED, Layout
from fastsvm._kernels.linear import Coordinates
from fastsvm._runtime.threads import threads_for, threads_to_read
from fastsvm._sharing.rounding import tabulated_bounds, weight_vector_roundings
from fastsvm._sharing.rows import HashedRows, Index
from fastsvm._typing import Array, Floats, Indices, Matrix

BYTES_PER_VALUE = 8
BYTES_PER_ROW = 40  # for its fingerprint, the index and its norms

# The system provides memory in pages of up to 2 MiB, as they are first written to. Room at the end
# of each row would be part of those, whereas spare panels cost nothing until they are used.
PANEL_COLUMNS = 512

# The cycles that a kernel value takes from a table: for a problem whose part of it stays in the
# processor's caches, and for one of more rows than that. The solver keeps the latter's kernel rows.
NEAR_VALUE, FAR_VALUE, MOST_NEAR_ROWS = costs.STORED_VALUE + costs.SHAPE, 9, 1000


@dataclass(frozen=True, eq=False)
class MetricTable:
    """A value never changes, so that a fit may read a table while a longer one is made.

    Every row has a column of `values`. The first `n_sources` also have a row there, as training
    rows and support vectors need to. The others have only been predicted.
    """

    formula: Formula  # of the largest scale for which values were computed
    rows: HashedRows  # a copy, since the user may change theirs
    n_sources: int
    index: Index  # of the fingerprints
    values: Floats  # square, with room for more rows, in panels (see src/kernels/tabulation.pyx)
    # Per row, over its dense columns and over its rare ones: the norms that can cancel in a
    # distance. For dot products, its squared norms.
    norms: Floats
    n_terms: int  # the most in any value's sum
    cost: float  # rough processor cycles to compute a float32 kernel value without the table

    @classmethod
    def extending(
        cls, base: Self | None, added: HashedRows, formula: Formula, capacity: int, to_fit: bool
    ) -> Self | None:
        """The rows of `base` and then those added, with room for `capacity`. None on overflow.

        With `to_fit`, all of them become sources.
        """
        rows, n_known, n_sources = added, 0, 0
        if base is not None:
            rows, n_known, n_sources = _stacked(base.rows, added), len(base), base.n_sources
            formula = max(formula, base.formula, key=lambda one: abs(one.scale))
        with np.errstate(all="ignore"):
            layout = Layout(formula, dense_if_cheap(rows.X))
        norms, n_terms = np.array(layout.norms), layout.n_terms
        if not norms.max() < LARGEST_VALUE:
            return None
        if formula.is_radial:
            norms *= [[layout.is_expanded], [not layout.guards_cancellation]]
        n_rows = len(rows.fingerprints)
        if base is None:
            values = _empty_panels(capacity, n_rows)
        else:
            values, n_terms = base._values_within(capacity, n_rows), max(n_terms, base.n_terms)
            norms[:, :n_known] = np.maximum(norms[:, :n_known], base.norms)
        kernel, n_threads = layout.metric_kernel(), threads_for(layout.cost * n_rows**2)
        fill_rectangle(kernel, values, n_sources, range(n_known, n_rows), to_fit, n_threads)
        if to_fit:
            fill_rectangle(
                _as_stored(values), values, n_sources, range(n_sources, n_known), True, n_threads
            )
            fill_triangle(kernel, values, range(n_sources, n_rows), n_threads)
        index, n_sources = Index.of(rows.fingerprints), n_rows if to_fit else n_sources
        return cls(formula, rows, n_sources, index, values, norms, n_terms, layout.cost)

    def __len__(self) -> int:
        return len(self.rows.fingerprints)

    @property
    def capacity(self) -> int:
        return int(self.values.shape[1])

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + n_bytes(self.rows.X) + BYTES_PER_ROW * len(self)

    def suits(self, X: Matrix, formula: Formula) -> bool:
        """Whether such rows could be among these, and the values have the digits for the kernel."""
        ours = self.rows.X
        return (
            (formula.metric, X.shape[1]) == (self.formula.metric, ours.shape[1])
            and sp.issparse(X) == sp.issparse(ours)
            and (not formula.is_radial or -formula.scale * self.norms.max() <= LARGEST_CANCELLED)
        )

    def recognise(self, X: Matrix) -> tuple[HashedRows, Indices]:
        """The rows with their fingerprints, and where each is in the table, or -1."""
        keys, places = recognise(X, threads_to_read(X), self.rows.X, self.index)
        return HashedRows(X, keys), places

    def kernel(self, formula: Formula, sources: Indices, targets: Indices) -> MetricKernel:
        return MetricKernel(self.values, sources, targets, formula, NEAR_VALUE)

    def gram(
        self, formula: Formula, places: Indices, coordinates: Coordinates, problem_rows: int
    ) -> Gram:
        """Of the rows in these places, which are the points of `coordinates`."""
        cost = NEAR_VALUE if problem_rows <= MOST_NEAR_ROWS else FAR_VALUE
        kernel = MetricKernel(self.values, places, places, formula, cost)
        norms = self.norms[:, places].sum(axis=0)
        diagonal, largest, X = np.ones(len(places)), 1.0, coordinates.points
        is_linear = formula.shape == "identity"
        n_terms = self.n_terms + (weight_vector_roundings(X) if is_linear else 0)
        with np.errstate(all="ignore"):  # Gram reports an overflow
            bounds = tabulated_bounds(formula, norms, n_terms)
            if not formula.is_radial:
                diagonal = formula.apply(norms)
                largest = float(formula._replace(offset=abs(formula.offset)).apply(norms.max()))
                largest = largest if formula.scale * norms.max() < np.inf else np.inf
        fits_float32 = in_float32_range(largest)
        if not is_linear:
            sums = formula_sums(kernel, bounds)
            return Gram(kernel, sums, diagonal, bounds, largest, fits_float32)
        if coordinates.origin is not None:  # only a recomputed row allows for the way back from it
            bounds = bounds._replace(lengths=np.full(len(places), np.inf))
        linear_sums = LinearSums(X, coordinates.origin)
        return Gram(kernel, linear_sums, diagonal, bounds, largest, fits_float32, features=X)

    def _values_within(self, capacity: int, n_rows: int) -> Floats:
        if capacity == self.capacity:
            return self.values
        values, columns = _empty_panels(capacity, n_rows), range(len(self))
        n_threads = threads_for(FAR_VALUE * self.n_sources * len(self))
        fill_rectangle(_as_stored(self.values), values, self.n_sources, columns, False, n_threads)
        return values


def _as_stored(values: Floats) -> MetricKernel:
    places = np.arange(values.shape[1])
    return MetricKernel(values, places, places, Formula("dot", "identity"), FAR_VALUE)


def _empty_panels(capacity: int, n_rows: int) -> Floats:
    """Room for `capacity` rows, or a few less, and at least for `n_rows`."""
    n_panels = ceil(capacity / PANEL_COLUMNS)
    if capacity // n_panels * n_panels < n_rows:
        n_panels = 1
    width = capacity // n_panels
    return np.empty((n_panels, n_panels * width, width))


def _stacked(first: HashedRows, second: HashedRows) -> HashedRows:
    parts = first.X, second.X
    dtype = first.X.dtype if first.X.dtype == second.X.dtype else np.float64
    keys: Array = np.concatenate([first.fingerprints, second.fingerprints])
    if sp.issparse(first.X):
        return HashedRows(sp.vstack(parts, "csr", dtype), keys)
    return HashedRows(np.vstack(parts, dtype=dtype), keys)
