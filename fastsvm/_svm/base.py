"""What the five kernel estimators share: the course of a fit, and the way to decision values."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from fastsvm._conversion.record import libsvm_obstacle
from fastsvm._core.kernel import Kernel, StoredKernel
from fastsvm._core.rounds import Status
from fastsvm._estimator import Estimator, restored_on_error
from fastsvm._kernels.callables import callable_gram, evaluate
from fastsvm._kernels.columns import dense_if_cheap
from fastsvm._kernels.formulas import FORMULAS, Formula, resolve_gamma
from fastsvm._kernels.gram import Gram, formula_gram, stored_gram
from fastsvm._kernels.linear import Coordinates
from fastsvm._scaling import oversized_columns
from fastsvm._sklearn_private import Interval, StrOptions, num_samples
from fastsvm._solver.problems import Settings
from fastsvm._svm.advice import scaling_advice, shortfall, symmetry_advice
from fastsvm._svm.decisions import Machines, Scorer, formula_scorer, in_blocks, linear_scorer
from fastsvm._svm.training import Outcome, Training
from fastsvm._text_columns import validate_data
from fastsvm._typing import Array, Data, Floats, Indices, Matrix
from fastsvm._validation import aligned, canonical, check_finite, needs_no_conversion, row_weights

# A fit reads these in place. Any other type becomes the first one, up front.
SPARSE_DTYPES = [np.float64, np.float32]
DENSE_DTYPES = [*SPARSE_DTYPES, np.uint8, np.int8, np.bool_]
# Prediction also converts these, a block at a time.
READABLE_DTYPES = [*DENSE_DTYPES, np.int64, np.int32]

UNLIMITED = 1 << 60  # of steps or of bytes


class Fitted(NamedTuple):
    """What a subclass's `_train` finds, in scikit-learn's layout and signs."""

    coef: Floats  # the dual coefficients, with a column per training row
    support: Indices
    n_support: Indices
    intercept: Floats
    weights: Matrix  # None, except for the linear kernel


class SharedWork(Protocol):
    """What a search can lend to one of its fits."""

    previous: "KernelSVM | None"  # a model of the same rows, to start from

    def gram(self, X: Data, formula: Formula) -> Gram | None:
        """The training kernel, if X is the fold's training rows and the kernel is at hand."""

    def kernel_to(self, X: Data) -> Kernel | None:
        """That kernel from the training rows to X, if X is a part of the fold."""


class KernelSVM(Estimator, metaclass=ABCMeta):
    _parameter_constraints: dict[str, list[Any]] = {
        "kernel": [StrOptions({*FORMULAS, "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "warm_start": ["boolean"],
    }

    _is_translation_invariant = True  # with the linear kernel, apart from the intercept
    _without_hard_margin = ""  # why C=inf has no solution
    _shared: SharedWork | None = None

    support_: Array
    dual_coef_: Matrix

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model. After an error or Ctrl-C, the estimator is as it was before.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. For ``kernel="precomputed"``, their square kernel matrix. For a
            callable kernel, any sequence of samples.
        y : array-like of shape (n_samples,)
            The class labels or the targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's bound. A zero or negative weight drops its row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with restored_on_error(self):
            self._fit(X, y, sample_weight)
        return self

    @property
    def coef_(self) -> Matrix:
        """Each machine's weight vector, read-only. Only the linear kernel has one."""
        if self.kernel != "linear" or getattr(self, "_coef", None) is None:
            raise AttributeError("coef_ is only available after a fit with the linear kernel.")
        coef = self._coef.copy()
        if sp.issparse(self.support_vectors_):
            coef = type(self.support_vectors_)(coef)
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    @property
    def _gamma(self) -> float:
        """scikit-learn's name for `gamma_`, which skl2onnx reads while scikit-learn is patched."""
        if reason := libsvm_obstacle(self):
            raise AttributeError(f"scikit-learn cannot express this model: {reason}.")
        return self.gamma_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @abstractmethod
    def _train(self, gram: Gram, y: Array, weights: Floats) -> tuple[Fitted, Outcome]:
        """Pose and solve the problems, and set the attributes that only this subclass has."""

    def _machines(self, weights: Floats) -> Machines:
        return Machines(weights, np.array([weights.shape[1]]), np.zeros((1, 1), np.intp), 1)

    # Fitting

    @property
    def _has_formula(self) -> bool:
        return not callable(self.kernel) and self.kernel != "precomputed"

    @property
    def _formula(self) -> Formula:
        if not self._has_formula:
            raise AttributeError("Only a built-in kernel has a formula.")
        return FORMULAS[self.kernel](self.gamma_, float(self.coef0), int(self.degree))

    @property
    def _cache_bytes(self) -> int:
        return int(min(self.cache_size * 2**20, UNLIMITED))

    def _training_data(self, X: Data, y: Data) -> tuple[Data, Array]:
        if callable(self.kernel):
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
            check_consistent_length(X, y)
            if not num_samples(X):
                raise ValueError("X has 0 samples, while a minimum of 1 is required.")
            return X, validate_data(self, y=y, reset=False)
        if self.kernel == "precomputed":
            if sp.issparse(X):
                raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray().")
            X, y = validate_data(self, X, y, dtype=np.float64)
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
            return aligned(X), y
        dtypes = SPARSE_DTYPES if sp.issparse(X) else DENSE_DTYPES
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=dtypes, order="C")
        return canonical(X), y

    def _fit(self, given: Data, y: Data, sample_weight: Data) -> None:
        self._validate_params()
        X, y = self._training_data(given, y)
        weights = row_weights(sample_weight, num_samples(X))
        points = dense_if_cheap(X) if self._has_formula else X
        self.gamma_ = resolve_gamma(self.gamma, points) if self._has_formula else 0.0
        coordinates, gram = None, None
        if self.kernel == "linear":
            coordinates = Coordinates.choose(points, self._is_translation_invariant)
        if coordinates and coordinates.points is not points:
            gram = formula_gram(self._formula, coordinates.points, coordinates.origin)
        elif self._shared and self._has_formula:
            gram = self._shared.gram(given, self._formula)
        gram = gram or self._gram(points)
        fitted, outcome = self._train(gram, y, weights)
        if coordinates:
            vectors, intercept = coordinates.restore(fitted.weights, fitted.intercept)
            fitted = fitted._replace(weights=vectors, intercept=intercept)
        self._adopt(fitted, X)
        self.kkt_violation_ = outcome.violation
        self.fit_status_ = int(outcome.status != Status.OPTIMAL)
        if self.fit_status_:
            oversized = oversized_columns(self, points) if self._has_formula else []
            self._complain(outcome, [*symmetry_advice(gram), *scaling_advice(oversized)])

    def _gram(self, X: Data) -> Gram:
        if callable(self.kernel):
            return callable_gram(self.kernel, X, self._cache_bytes)
        return formula_gram(self._formula, X) if self._has_formula else stored_gram(X)

    def _training(self, gram: Gram, n_problems: int) -> Training:
        max_steps = UNLIMITED if self.max_iter < 0 else min(self.max_iter, UNLIMITED)
        cache_bytes = max(self._cache_bytes - gram.bytes_held, 0)
        settings = Settings(cache_bytes, self.shrinking, max_steps)
        return Training(gram, settings, self.tol, n_problems, bool(self.verbose))

    def _earlier_coef(self, n_weight_rows: int, n_rows: int) -> Floats | None:
        """For a warm start, the last fit's dual coefficients with a column per training row."""
        earlier = self._shared.previous if self._shared else self if self.warm_start else None
        if earlier is None or not hasattr(earlier, "support_"):
            return None
        if earlier.dual_coef_.shape != (n_weight_rows, len(earlier.support_)):
            return None
        coef, kept = np.zeros((n_weight_rows, n_rows)), earlier.support_ < n_rows
        coef[:, earlier.support_[kept]] = earlier._dense_dual_coef()[:, kept]
        return coef

    def _adopt(self, fitted: Fitted, X: Data) -> None:
        self.support_ = fitted.support.astype(np.int32 if num_samples(X) < 2**31 else np.int64)
        self.n_support_ = fitted.n_support.astype(self.support_.dtype)
        self.dual_coef_ = np.ascontiguousarray(fitted.coef[:, fitted.support])
        self.intercept_, self._coef = fitted.intercept, fitted.weights
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (num_samples(X),)
        self._training_samples = X if callable(self.kernel) else None
        self.support_vectors_ = np.empty((0, 0))
        if self._has_formula:
            self.support_vectors_ = X[fitted.support].astype(np.float64, copy=False)
        if self._has_formula and sp.issparse(X):
            self.dual_coef_ = type(X)(self.dual_coef_)

    def _complain(self, outcome: Outcome, flaws: list[str]) -> None:
        is_hard = getattr(self, "C", None) == np.inf
        # From a violation of 1, a hard margin may have training rows on its wrong side.
        is_lost = outcome.status == Status.CRAWLING and outcome.violation >= 1
        if is_hard and (outcome.status == Status.DIVERGED or is_lost):
            raise ValueError(" ".join([self._without_hard_margin, "A finite C will work.", *flaws]))
        # Not `get_params`, which lacks those that a derived class does not take.
        advice = shortfall(outcome, self.__dict__, flaws)
        warnings.warn(advice, ConvergenceWarning, stacklevel=4)

    # Predicting

    def _dense_dual_coef(self) -> Floats:
        coef = self.dual_coef_
        return np.require(coef.toarray() if sp.issparse(coef) else coef, np.float64, ["C", "A"])

    def _decide(self, X: Data, finish: Callable[[Floats], Array]) -> Array:
        """Apply `finish` to the decision values, which have a row per machine, block by block."""
        check_is_fitted(self, "support_")
        machines = self._checked_machines()
        if self._shared and self.kernel != "linear" and (kernel := self._shared.kernel_to(X)):
            sums = machines.sums(kernel, num_samples(X), self.support_.astype(np.intp))
            return finish(sums + self.intercept_[:, None])
        X = self._prediction_data(X)

        def compute(block: Data) -> Array:
            decisions = np.add(score(block), np.asarray(self.intercept_)[:, None], order="C")
            if not np.isfinite(decisions).all():
                raise ValueError("The decision values overflow float64: X is too large.")
            return finish(decisions)

        with np.errstate(over="ignore", invalid="ignore"):
            score, entries_per_row = self._scorer(machines, X)
            return in_blocks(X, max(entries_per_row, 4 * machines.n_outputs), compute)

    def _prediction_data(self, X: Data) -> Data:
        if callable(self.kernel):
            return X
        if self._has_formula and needs_no_conversion(self, X):
            check_finite(self, X)
        else:
            sparse = "csr" if self._has_formula else False
            X = validate_data(self, X, accept_sparse=sparse, dtype=READABLE_DTYPES, reset=False)
        return canonical(X)

    def _checked_machines(self) -> Machines:
        """The compiled code trusts its shapes, and users can assign to the attributes."""
        weights, support = self._dense_dual_coef(), np.asarray(self.support_)
        is_whole = weights.ndim == 2 and weights.shape[1:] == support.shape
        if is_whole:
            machines = self._machines(weights)
            is_whole = (
                machines.outputs.shape == (len(self.n_support_), len(weights))
                and np.shape(self.intercept_) == (machines.n_outputs,)
                and self.n_support_.min() >= 0
                and self.n_support_.sum() == len(support)
            )
        if self._has_formula:
            is_whole &= self.support_vectors_.shape == (support.size, self.n_features_in_)
        else:
            n_columns = getattr(self, "n_features_in_", None) or num_samples(self._training_samples)
            is_whole &= bool(np.all((support >= 0) & (support < n_columns)))
        if not is_whole:
            raise ValueError(
                f"The internal representation of {type(self).__name__} was altered: the shapes of "
                "its fitted attributes do not agree. Fit it again."
            )
        return machines

    def _scorer(self, machines: Machines, X: Data) -> tuple[Scorer, int]:
        if not len(self.support_):
            return lambda block: np.zeros((machines.n_outputs, num_samples(block))), 1
        if self.kernel == "linear" and self._coef is not None:
            return linear_scorer(self._coef, X)
        if self._has_formula:
            return formula_scorer(machines, self._formula, canonical(self.support_vectors_), X)

        def score(block: Data) -> Floats:
            if callable(self.kernel):
                block = evaluate(self.kernel, block, self._training_samples)
            kernel = StoredKernel(np.asarray(block, np.float64).T)
            return machines.sums(kernel, len(block), self.support_.astype(np.intp))

        return score, self.shape_fit_[0]
