"""One fit in progress: solves its batches of problems, shows progress and keeps the score."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from tqdm.auto import tqdm

from fastsvm._core.linear_product import weight_vectors
from fastsvm._core.rounds import Status
from fastsvm._kernels.gram import Gram
from fastsvm._solver.folds import complete_folds
from fastsvm._solver.problems import Folds, Problems, Settings, Solutions
from fastsvm._solver.supervisor import solve
from fastsvm._typing import Floats, Matrix


class Outcome(NamedTuple):
    """The worst of the problems so far. Violations are in the units of the user's `tol`."""

    status: Status = Status.OPTIMAL
    violation: float = 0.0
    has_exact_weights: bool = False  # whether `coef_` is optimal although the dual is not certified


class Training:
    def __init__(
        self, gram: Gram, settings: Settings, tol: float, n_problems: int, verbose: bool
    ) -> None:
        self.gram, self.outcome = gram, Outcome()
        self._settings, self._tol = settings, tol
        self._n_done = self._n_support = 0
        self._bar = tqdm(total=n_problems, unit="pair", miniters=0) if verbose else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def solve(
        self, problems: Problems, start: Floats | None, folds: Folds | None = None
    ) -> Solutions:
        watch = None if self._bar is None else lambda now: self._show(problems, now)
        solutions = solve(self.gram, problems, self._settings, start, folds, watch)
        if not (np.isfinite(solutions.gradient).all() and np.isfinite(solutions.multipliers).all()):
            raise ValueError(
                "The dual coefficients or intercepts are not finite: they overflow float64. "
                "Lower C, or scale X and y, for example with StandardScaler."
            )
        self._record(problems, solutions)
        if folds is not None and self.outcome.status != Status.DIVERGED:
            complete_folds(self.gram, problems, solutions, folds, self._settings)
        return solutions

    def weights(self, problems: Problems, solutions: Solutions, placement: Matrix) -> Matrix:
        """For a linear kernel, `placement` times the problems' weight vectors."""
        coef = solutions.coef.copy()
        for problem in solutions.weights:
            coef[problems.span(problem)] = 0
        weights = placement @ weight_vectors(
            self.gram.features, problems.starts, problems.rows, coef
        )
        if solutions.weights:
            exact = placement[:, list(solutions.weights)] @ np.array([*solutions.weights.values()])
            weights += sp.csr_array(exact) if sp.issparse(weights) else exact
        return weights.tocsc() if sp.issparse(weights) else weights  # laid out for prediction

    def _violations(self, problems: Problems, solutions: Solutions) -> Floats:
        return np.asarray(solutions.progress["violation"] * (self._tol / problems.tol))

    def _record(self, problems: Problems, solutions: Solutions) -> None:
        statuses = solutions.progress["status"]
        n_short = np.count_nonzero(statuses != Status.OPTIMAL)
        was_exact = self.outcome.has_exact_weights or self.outcome.status == Status.OPTIMAL
        self.outcome = Outcome(
            Status(max(self.outcome.status, statuses.max())),
            max(self.outcome.violation, float(self._violations(problems, solutions).max())),
            has_exact_weights=was_exact and n_short == len(solutions.weights),
        )
        if self._bar is not None:
            self._show(problems, solutions, is_over=True)
            self._n_done += len(problems)
            self._n_support += int(np.count_nonzero(solutions.coef))

    def _show(self, problems: Problems, solutions: Solutions, is_over: bool = False) -> None:
        assert self._bar is not None
        progress = solutions.progress
        n_done = (
            len(problems) if is_over else np.count_nonzero(progress["status"] == Status.OPTIMAL)
        )
        n_support = np.count_nonzero(solutions.coef) if is_over else progress["n_support"].sum()
        self._bar.set_postfix_str(
            f"violation {self._violations(problems, solutions).max():.1e} (tol {self._tol:.0e}), "
            f"{self._n_support + n_support:,} support vectors",
            refresh=False,
        )
        self._bar.update(self._n_done + int(n_done) - self._bar.n)
