"""Training sets whose problems a cluster solves. All the rest of a fit is the ordinary one."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm._core import costs
from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.linear_sums import weight_vectors
from fastsvm._dual.low_rank import has_exact_factor
from fastsvm._dual.problems import Problems, Solutions
from fastsvm._kernels.formulas import entry_variance, resolve_gamma
from fastsvm._kernels.gram import Gram, opaque_gram
from fastsvm._kernels.linear import Coordinates
from fastsvm._model.record import DualStart
from fastsvm._training.training_set import Options, TrainingSet
from fastsvm._typing import Floats, Matrix
from fastsvm.distributed import _rounds
from fastsvm.distributed._batch import ClusterBatch, goes_pair_by_pair
from fastsvm.distributed._rows import DaskRows, Rows, stack
from fastsvm.distributed._worker import GramRecipe

SAMPLE_ROWS = 256  # of a Dask array: enough to tell whether the linear kernel should centre it

# A fit through the Gauss transform costs this many of them on three columns. On fewer it costs more
# of them, but they are so cheap that the count decides nothing.
TRANSFORMS_PER_FIT = 4
# A spread problem's working sets and messages, which no number of workers makes quicker, cost about
# as much as this many kernel values for each row and each member of a working set.
SERIAL_VALUES = 8


class ClusterSet(TrainingSet):
    """Its `gram` has the matrix's diagonal and size, but only the workers compute other values."""

    # In some 700 MB. The workers wait at the end of each batch, and only its problems overlap.
    batch_variables = 1 << 23

    def __init__(self, local: TrainingSet, rows: Rows) -> None:
        vars(self).update(vars(local))
        self._rows = rows
        self._outline(local.gram.diagonal, local.gram.largest, local.gram.features)

    def solve(self, gram: Gram, problems: Problems, *args: Any, **options: Any) -> Solutions:
        kernel = self._rows, self._recipe(), gram.diagonal
        return ClusterBatch(*kernel, problems, self.settings, *args, **options).solve()

    def _recipe(self) -> GramRecipe:
        assert self.kernel.formula is not None
        has_features = self.gram.features is not None
        return GramRecipe(self.kernel.formula, self.coordinates.origin, has_features)

    def _outline(self, diagonal: Floats, largest: float, features: Matrix) -> None:
        self.gram = replace(opaque_gram(Kernel(), diagonal, 0), largest=largest, features=features)


class ClientSet(ClusterSet):
    """For rows that this process holds, so that it can solve what spreading would slow down."""

    def __init__(self, local: TrainingSet, rows: Rows) -> None:
        super().__init__(local, rows)
        self._local = local

    def solve(self, gram: Gram, problems: Problems, *args: Any, **options: Any) -> Solutions:
        whole = self._local.gram
        serial_cost = SERIAL_VALUES * whole.kernel.cost * _rounds.WORKING_SET
        if shortcut_cost(whole) < serial_cost and not goes_pair_by_pair(self._rows, problems):
            return self._local.solve(whole, problems, *args, **options)
        return super().solve(gram, problems, *args, **options)

    def drop_weight_vectors(self, largest_coef: float) -> None:
        self._local.drop_weight_vectors(largest_coef)
        gram, self.coordinates = self._local.gram, self._local.coordinates
        self._outline(gram.diagonal, gram.largest, gram.features)


class DaskSet(ClusterSet):
    """For rows of which this process sees only statistics, a sample and the support vectors."""

    def __init__(
        self, X: DaskRows, options: Options, start: DualStart | None, may_shift: bool
    ) -> None:
        options = options._replace(gamma=resolve_gamma(options.gamma, X, _pooled_variance))
        n_rows = X.shape[0]
        sample = X[np.arange(0, n_rows, max(n_rows // SAMPLE_ROWS, 2))]
        super().__init__(TrainingSet(sample, options, start, may_shift), X)
        self.X, self.n_rows = X, n_rows
        self.coordinates = Coordinates(X, self.coordinates.origin)
        diagonals, largest = zip(*X.map(_diagonal_and_largest, self._recipe()), strict=True)
        starts = np.cumsum([0, *map(len, diagonals)])
        diagonal = np.concatenate(diagonals)[starts[X.owners] + X.places]
        self._outline(diagonal, max(largest), None if self.gram.features is None else X)

    def weight_vectors(self, problems: Problems, coef: Floats) -> Matrix:
        used = np.flatnonzero(coef)
        rows, places = np.unique(problems.rows[used], return_inverse=True)
        points = self._recipe().points(self.X[np.append(rows, 0)])  # never empty
        return weight_vectors(points, np.searchsorted(used, problems.starts), places, coef[used])

    def rows_for_advice(self) -> Matrix:
        return stack(*self.X.map(_column_extremes, self._recipe()))

    def drop_weight_vectors(self, largest_coef: float) -> None:
        """They are kept, since the choice would need every row's error bound."""


def shortcut_cost(gram: Gram) -> float:
    """Cycles per row of a local fit that avoids most of the kernel matrix, or infinity."""
    if gram.features is not None and has_exact_factor(gram):
        products = costs.INTERIOR_POINT_PRODUCT * gram.features.shape[1] ** 2
        return float(costs.INTERIOR_POINT_ROW + products)
    if gram.transform is None:
        return np.inf
    n_rows = len(gram.diagonal)
    return float(TRANSFORMS_PER_FIT * gram.transform.expansion_cost(n_rows, n_rows) / n_rows)


def _pooled_variance(X: DaskRows) -> float:
    counts, means, variances = np.transpose(X.map(_moments))
    offsets = means - np.average(means, weights=counts)
    return float(np.average(variances + np.square(offsets), weights=counts))


@np.errstate(all="ignore")  # an overflow is reported with the kernel's
def _moments(X: Matrix) -> tuple[int, float, float]:
    entries = X.data if sp.issparse(X) else X
    return X.shape[0], entries.sum(dtype=np.float64) / X.shape[0] / X.shape[1], entry_variance(X)


def _diagonal_and_largest(X: Matrix, recipe: GramRecipe) -> tuple[Floats, float]:
    gram = recipe.gram(X)
    return gram.diagonal, gram.largest


def _column_extremes(X: Matrix, recipe: GramRecipe) -> Matrix:
    ends = X.min(axis=0), X.max(axis=0)
    return recipe.points(stack(*(end.reshape(1, -1) for end in ends)))
