"""What LinearSVC and LinearSVR share: their weights, their scores and their advice."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted

from fastsvm._estimator import Estimator
from fastsvm._linear.algebra import BLOCK_ENTRIES
from fastsvm._linear.iteration import Fit, Supervisor
from fastsvm._linear.methods import Design
from fastsvm._linear.serial_blas import serial_blas
from fastsvm._scaling import oversized_columns
from fastsvm._sklearn_private import Interval, StrOptions
from fastsvm._text_columns import validate_data
from fastsvm._threads import available_threads
from fastsvm._typing import Array, Data, Floats, Matrix
from fastsvm._validation import canonical, check_finite, needs_no_conversion

# On fewer entries the solvers mostly hold the GIL, and threads only get in each other's way.
MIN_THREADED_ENTRIES = 50_000

# Prediction converts these a block at a time. Text and objects become the first one, up front.
NUMERIC = [np.float64, np.float32, np.float16, np.bool_, *map(np.dtype, np.typecodes["AllInteger"])]


class LinearModel(Estimator):
    """A model that scores a row by its dot products with `coef_`, plus `intercept_`."""

    _parameter_constraints: dict[str, list[Any]] = {
        "C": [Interval(Real, 0, None, closed="neither")],
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
    }

    coef_: Matrix
    intercept_: Floats | float

    def _validated(self, X: Data, y: Data, **checks: bool) -> tuple[Matrix, Array]:
        self._validate_params()
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, **checks)
        return canonical(X), y

    def _solve(
        self, X: Matrix, solve: Callable[[Design, int, int, Supervisor], Fit], n_problems: int
    ) -> None:
        """Set the fitted attributes from solve(design, problem, seed, supervisor)."""
        design = Design(X, float(self.intercept_scaling) if self.fit_intercept else 0.0)
        if not np.isfinite(design.norms.sum()):
            raise ValueError("The square of X overflows float64. Scale X down.")
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=n_problems)
        is_threaded = n_problems > 1 and design.X.size >= MIN_THREADED_ENTRIES
        try:
            with (
                serial_blas(),
                Supervisor(self.tol, self.max_iter, bool(self.verbose)) as supervisor,
            ):
                fits = supervisor.run(
                    lambda problem: solve(design, problem, seeds[problem], supervisor),
                    n_problems,
                    available_threads() if is_threaded else 1,
                )
        except FloatingPointError as error:
            raise ValueError(
                "The objective overflows float64. Scale X and y down, or lower C."
            ) from error
        weights = np.vstack([fit.weights for fit in fits])
        self.coef_ = np.asfortranarray(weights[:, : X.shape[1]])  # sparse products need no copy
        self.intercept_ = self.intercept_scaling * weights[:, -1] if self.fit_intercept else 0.0
        self.n_iter_ = max(fit.n_iter for fit in fits)
        worst = max(fits, key=lambda fit: fit.gap)
        if worst.gap > supervisor.tol:
            warnings.warn(self._advice(X, worst), ConvergenceWarning, stacklevel=3)

    def _advice(self, X: Matrix, fit: Fit) -> str:
        is_cut_short = fit.n_iter >= self.max_iter
        cause = f"reached max_iter={self.max_iter}" if is_cut_short else "ran out of precision"
        cure = "Raise max_iter or lower C." if is_cut_short else "Lower C or raise tol."
        if columns := oversized_columns(self, X):
            cure = f"Scale X, for example with StandardScaler: see columns {columns}. Or: {cure}"
        return (
            f"{type(self).__name__} {cause} at a relative duality gap of {min(fit.gap, 1):.2g}, "
            f"above tol={self.tol:g}. {cure}"
        )

    def _scores(self, X: Data) -> Floats:
        """One column of scores for each row of `coef_`."""
        check_is_fitted(self)
        if not needs_no_conversion(self, X):
            X = validate_data(
                self, X, accept_sparse="csr", dtype=NUMERIC, ensure_all_finite=False, reset=False
            )
        if sp.issparse(X):  # on a new container, because SciPy's check rebinds the arrays
            type(X)((X.data, X.indices, X.indptr), shape=X.shape).check_format()
        coef = self.coef_ if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        if coef.shape[1] != X.shape[1] or np.size(self.intercept_) not in (1, coef.shape[0]):
            raise ValueError(
                f"coef_ of shape {coef.shape} does not fit {X.shape[1]} features and "
                f"{np.size(self.intercept_)} intercepts. Was the model altered after fit?"
            )
        columns = canonical(sp.csr_array(coef)).T if sp.issparse(coef) else coef.T
        with np.errstate(invalid="ignore"):
            scores = _product(X, columns)
        # A NaN or infinity in X shows in the scores, unless BLAS skips it for a weight of zero.
        if sp.issparse(X) or sp.issparse(coef) or not (coef.all() and np.isfinite(scores).all()):
            check_finite(self, X)
        scores += self.intercept_
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _product(X: Matrix, columns: Matrix) -> Floats:
    """X @ columns as a dense array. Rows of another type are converted a block at a time."""
    if X.dtype == np.float64 or sp.issparse(X):
        product = X @ columns
        return np.asarray(product.toarray() if sp.issparse(product) else product)
    scores = np.empty((len(X), columns.shape[1]))
    for rows in gen_batches(len(X), 1 + BLOCK_ENTRIES // X.shape[1]):
        scores[rows] = X[rows].astype(np.float64) @ columns
    return scores
