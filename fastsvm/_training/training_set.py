"""The training rows of one fit, with their kernel matrix and the user's options."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm._core import costs
from fastsvm._core.kernels.linear_sums import weight_vectors
from fastsvm._core.kernels.moments import column_moments
from fastsvm._core.kernels.row_copies import float64_rows
from fastsvm._dual import supervisor
from fastsvm._dual.problems import Folds, Problems, Settings, Solutions, Start
from fastsvm._inputs.storage import in_bytes
from fastsvm._kernels.callables import KernelFunction
from fastsvm._kernels.choice import KernelChoice, is_built_in
from fastsvm._kernels.columns import dense_if_cheap
from fastsvm._kernels.gamma import resolve_gamma
from fastsvm._kernels.gram import Gram, formula_gram, stored_gram
from fastsvm._kernels.linear import Coordinates
from fastsvm._model.linear_weights import laid_out
from fastsvm._model.record import DualStart, KernelModel
from fastsvm._runtime.threads import threads_for, threads_to_read
from fastsvm._sklearn_private import num_samples
from fastsvm._training.class_pairs import BATCH_VARIABLES
from fastsvm._training.function_values import FunctionValues
from fastsvm._typing import Data, Floats, Indices, Matrix

UNLIMITED = 1 << 60  # of steps

TYPICAL_SUPPORT = 20  # the support vectors of a small problem, whose errors add up


class Options(NamedTuple):
    """The estimators' parameters of these names."""

    kernel: str | KernelFunction
    gamma: float | str
    degree: int
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    verbose: bool | int


class TrainingSet:
    """What every problem of one fit has in common: the rows, their kernel and the options.

    `X` is validated. `may_shift` says whether moving all rows alike would change only a linear
    model's intercept.

    Attributes
    ----------
    X, n_rows, options
        The validated rows, their number, and the estimator's parameters.
    kernel, gram
        The choice of kernel, and its matrix.
    coordinates
        The rows as the kernel gets them.
    settings
        The solver's part of the options.
    start
        An earlier solution to start from, or None.
    batch_variables
        How many variables to pose at once.
    class_boosts
        If X is a sample: a factor per class. A pair's weights are multiplied by the larger of two.
    """

    batch_variables = BATCH_VARIABLES
    class_boosts: Floats | None = None

    def __init__(self, X: Data, options: Options, start: DualStart | None, may_shift: bool) -> None:
        self.X, self.options, self.start, self.n_rows = X, options, start, num_samples(X)
        points, gamma, moments = X, 0.0, None
        if is_built_in(options.kernel):
            points = dense_if_cheap(X)
            if options.gamma == "scale" and not sp.issparse(points):
                moments = self._column_moments(points)  # for both uses below
            gamma = resolve_gamma(options.gamma, options.kernel, points, moments)
        self.kernel = KernelChoice(options.kernel, gamma, options.degree, options.coef0)
        self.coordinates = Coordinates(points)
        if options.kernel == "linear":
            self.coordinates = Coordinates.choose(points, may_shift, moments)
        self._is_pairwise = False
        self.gram = self._choose_gram()
        max_steps = UNLIMITED if options.max_iter < 0 else min(options.max_iter, UNLIMITED)
        cache_bytes = max(in_bytes(options.cache_size) - self.gram.bytes_held, 0)
        self.settings = Settings(cache_bytes, options.shrinking, max_steps, options.tol)

    def _column_moments(self, X: Matrix) -> Floats:
        """fastsvm._sharing overrides this and the next three methods."""
        return column_moments(X, threads_to_read(X))

    def _choose_gram(self) -> Gram:
        function = self.kernel.kernel
        if formula := self.kernel.formula:
            return formula_gram(formula, self.coordinates.points, self.coordinates.origin)
        if not callable(function):
            return stored_gram(self.X)
        if isinstance(function, FunctionValues):
            self._is_pairwise = True
            return function.gram(self.X[:, 0].astype(np.intp))
        values = FunctionValues(function, self.X, in_bytes(self.options.cache_size))
        self._is_pairwise = values.is_pairwise
        return values.gram()

    def end(self, model: KernelModel, is_optimal: bool) -> None:
        """Called with the result of training."""

    def solve(
        self,
        gram: Gram,
        problems: Problems,
        start: Start,
        folds: Folds | None = None,
        watch: supervisor.Watcher | None = None,
    ) -> Solutions:
        """Solve in this process. fastsvm.distributed overrides this and the next three methods."""
        return supervisor.solve(gram, problems, self.settings, start, folds, watch)

    def weight_vectors(self, problems: Problems, coef: Floats) -> Matrix:
        """For a linear kernel, X'b for each problem."""
        X: Matrix = self.gram.features
        n_entries = len(coef) * X.size / self.n_rows
        n_threads = threads_for(costs.STREAMED_ENTRY * n_entries)
        return weight_vectors(X, problems.starts, problems.rows, coef, n_threads)

    def rows_for_advice(self) -> Matrix:
        """The rows by which to judge the columns' scale: centred, if the solver's are."""
        return self.X if self.coordinates.origin is None else self.coordinates.points

    def drop_weight_vectors(self, largest_coef: float) -> None:
        """Treat a linear kernel as any other, unless its rounding errors would rival `tol`."""
        gram, points = self.gram, self.coordinates.points
        if self.coordinates.origin is not None and (formula := self.kernel.formula):
            points = dense_if_cheap(self.X)
            gram = formula_gram(formula, points)
        error = largest_coef * np.square(gram.bounds.error_factors[1]).max()
        if TYPICAL_SUPPORT * error < self.options.tol:
            self.gram = gram.without_features()
            self.coordinates = self.coordinates._replace(points=points, origin=None)

    def starting_coef(self, n_coef_rows: int) -> Floats | None:
        """The start's coefficients with a column per training row, if they have the right shape."""
        if self.start is None:
            return None
        support, dual_coef = self.start
        if dual_coef.shape != (n_coef_rows, len(support)):
            return None
        coef, kept = np.zeros((n_coef_rows, self.n_rows)), support < self.n_rows
        coef[:, support[kept]] = dual_coef[:, kept]
        return coef

    def model(
        self, coef: Floats, support: Indices, n_support: Indices, intercept: Floats, w: Matrix
    ) -> KernelModel:
        """The fitted model. `coef` has a column per training row, and `w` is None unless linear."""
        index_type = np.int32 if self.n_rows < 2**31 else np.int64
        w, intercept = self.coordinates.restore(w, intercept)
        vectors = np.empty((0, 0))
        if is_built_in(self.kernel.kernel):
            vectors = copy_rows(self.X, support)
        return KernelModel(
            self.kernel,
            support.astype(index_type),
            vectors,
            n_support.astype(index_type),
            np.ascontiguousarray(coef[:, support]),
            intercept,
            prob_a=np.zeros(0),
            prob_b=np.zeros(0),
            coef=laid_out(w),
            training_samples=self.X if callable(self.kernel.kernel) else None,
            is_pairwise=self._is_pairwise,
        )


def copy_rows(X: Matrix, rows: Indices) -> Matrix:
    """X[rows] in float64."""
    if not isinstance(X, np.ndarray):
        return X[rows].astype(np.float64, copy=False)
    return float64_rows(X, rows, threads_for(costs.STREAMED_ENTRY * len(rows) * X.shape[1]))
