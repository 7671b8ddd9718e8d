"""Training sets whose problems a cluster solves. All the rest of a fit is the ordinary one."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.linear_sums import weight_vectors
from fastsvm._dual.problems import Folds, Problems, Solutions
from fastsvm._dual.supervisor import Watcher
from fastsvm._kernels.formulas import entry_variance, resolve_gamma
from fastsvm._kernels.gram import Gram, opaque_gram
from fastsvm._kernels.linear import Coordinates
from fastsvm._model.record import DualStart
from fastsvm._training.training_set import Options, TrainingSet
from fastsvm._typing import Floats, Matrix
from fastsvm.distributed._batch import ClusterBatch
from fastsvm.distributed._rows import DaskRows, Rows, stack
from fastsvm.distributed._worker import GramRecipe

SAMPLE_ROWS = 256  # of a Dask array: enough to tell whether the linear kernel should centre it


class ClusterSet(TrainingSet):
    """Its `gram` has the matrix's diagonal and size, but only the workers compute other values."""

    # In some 700 MB. The workers wait at the end of each batch, and only its problems overlap.
    batch_variables = 1 << 23

    def __init__(self, local: TrainingSet, rows: Rows) -> None:
        vars(self).update(vars(local))
        self._rows = rows
        self._outline(local.gram.diagonal, local.gram.largest, local.gram.features)

    def solve(
        self,
        gram: Gram,
        problems: Problems,
        start: Floats | None,
        folds: Folds | None = None,
        watch: Watcher | None = None,
    ) -> Solutions:
        kernel = self._rows, self._recipe(), gram.diagonal
        return ClusterBatch(*kernel, problems, self.settings, start, folds, watch).solve()

    def drop_weight_vectors(self, largest_coef: float) -> None:
        self.gram = self._own_gram(0)  # for its error bounds
        super().drop_weight_vectors(largest_coef)
        self._outline(self.gram.diagonal, self.gram.largest, self.gram.features)

    def _recipe(self) -> GramRecipe:
        assert self.kernel.formula is not None
        has_features = self.gram.features is not None
        return GramRecipe(self.kernel.formula, self.coordinates.origin, has_features)

    def _outline(self, diagonal: Floats, largest: float, features: Matrix) -> None:
        self.gram = replace(opaque_gram(Kernel(), diagonal, 0), largest=largest, features=features)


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


def _pooled_variance(X: DaskRows) -> float:
    counts, means, variances = np.transpose(X.map(_moments))
    offsets = means - np.average(means, weights=counts)
    return float(np.average(variances + np.square(offsets), weights=counts))


def _moments(X: Matrix) -> tuple[int, float, float]:
    entries = X.data if sp.issparse(X) else X
    return X.shape[0], entries.sum(dtype=np.float64) / X.shape[0] / X.shape[1], entry_variance(X)


def _diagonal_and_largest(X: Matrix, recipe: GramRecipe) -> tuple[Floats, float]:
    gram = recipe.gram(X)
    return gram.diagonal, gram.largest


def _column_extremes(X: Matrix, recipe: GramRecipe) -> Matrix:
    ends = X.min(axis=0), X.max(axis=0)
    return recipe.points(stack(*(end.reshape(1, -1) for end in ends)))
