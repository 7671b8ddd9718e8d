"""Solves one fit's batches of problems, shows their progress, and keeps the worst outcome."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastsvm._core.smo.status import Status
from fastsvm._dual.completion import underway
from fastsvm._dual.folds import complete_folds
from fastsvm._dual.problems import Folds, Problems, Solutions
from fastsvm._kernels.gram import Gram
from fastsvm._model.record import KernelModel
from fastsvm._runtime.progress import ProgressBar
from fastsvm._training.training_set import TrainingSet
from fastsvm._typing import Array, Floats, Matrix


class Outcome(NamedTuple):
    """The worst status and violation among the problems solved so far."""

    status: Status = Status.OPTIMAL
    violation: float = 0.0  # in the units of the user's `tol`
    is_w_optimal: bool = False  # whether `coef_` is optimal, although the dual is not proved


class Trained(NamedTuple):
    """The result of training."""

    model: KernelModel
    outcome: Outcome
    n_iter: Array | int  # per machine, for a classifier
    warning: str | None = None  # the text of one that is due even if the model is optimal


class BatchSolver:
    """A context for solving `n_problems` in all. `outcome` covers those solved so far."""

    def __init__(self, data: TrainingSet, n_problems: int) -> None:
        self.outcome, self._data = Outcome(), data
        self._bar = ProgressBar(n_problems, "pair", bool(data.options.verbose))
        self._n_counted = 0  # by the bar, of the batch in hand
        self._n_support = 0  # of the batches before it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.__exit__()

    def solve(
        self, gram: Gram, problems: Problems, start: Floats | None, folds: Folds | None = None
    ) -> Solutions:
        watch = (lambda now: self._show(problems, now)) if self._bar.is_shown else None
        solutions = self._data.solve(gram, problems, start, folds, watch)
        solutions.check_finite()
        self._record(problems, solutions)
        if folds is not None and self.outcome.status != Status.DIVERGED:
            complete_folds(gram, problems, solutions, folds, self._data.solve)
        return solutions

    def weight_vectors(self, problems: Problems, solutions: Solutions, margins: Floats) -> Matrix:
        """For a linear kernel, each problem's weight vector over its margin."""
        coef = solutions.coef / np.repeat(margins, problems.sizes)
        for problem in solutions.primal:
            coef[problems.span(problem)] = 0
        w = self._data.weight_vectors(problems, coef)
        if solutions.primal:
            known = list(solutions.primal)
            placement = sp.diags_array(1 / margins, format="csc")[:, known]
            vectors = placement @ sp.csr_array(np.array([*solutions.primal.values()]))
            w += vectors if sp.issparse(w) else vectors.toarray()
        return w

    def _violation(self, problems: Problems, solutions: Solutions) -> float:
        units = self._data.options.tol / problems.tol
        return float((solutions.progress["violation"] * units).max())

    def _record(self, problems: Problems, solutions: Solutions) -> None:
        statuses = solutions.progress["status"]
        n_short = np.count_nonzero(statuses != Status.OPTIMAL)
        was_w_optimal = self.outcome.is_w_optimal or self.outcome.status == Status.OPTIMAL
        self.outcome = Outcome(
            Status(max(self.outcome.status, statuses.max())),
            max(self.outcome.violation, self._violation(problems, solutions)),
            is_w_optimal=was_w_optimal and n_short == len(solutions.primal),
        )
        if self._bar.is_shown:
            self._show(problems, solutions, is_over=True)
            self._n_counted = 0
            self._n_support += int(np.count_nonzero(solutions.coef))

    def _show(self, problems: Problems, solutions: Solutions, is_over: bool = False) -> None:
        progress = solutions.progress
        n_done = len(problems) if is_over else int(np.sum(progress["status"] == Status.OPTIMAL))
        n_support = np.count_nonzero(solutions.coef) if is_over else progress["n_support"].sum()
        self._bar.advance(
            n_done - self._n_counted,
            f"violation {self._violation(problems, solutions):.1e} "
            f"(tol {self._data.options.tol:.0e}), {self._n_support + n_support:,} support vectors",
            0 if is_over else underway(problems, progress),
        )
        self._n_counted = n_done
