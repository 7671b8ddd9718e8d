"""One split of the data, on which several candidates are fitted and scored."""

from contextlib import suppress
from time import perf_counter
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from fastsvm._estimators.kernel_svm import KernelSVM
from fastsvm._kernels.choice import is_built_in
from fastsvm._model.attributes import read_start
from fastsvm._model.shared_work import offering
from fastsvm._sklearn_private import num_samples
from fastsvm._typing import Data, Indices
from fastsvm.model_selection._pipelines import (
    Params,
    divide,
    head_of,
    last_step,
    transformed,
    with_last_step,
)
from fastsvm.model_selection._sklearn_private import (
    named_scorers,
    only_predicts,
    score,
    split_rows,
    take_params,
)
from fastsvm.model_selection._table import FoldView, Table

Split = tuple[Indices, Indices]

TRAIN, TEST = 0, 1  # the parts of a split

SEMIDEFINITE_KERNELS = "linear", "rbf", "laplacian"  # whatever their parameters


class Scoring(NamedTuple):
    """How every cell is fitted and scored: the arguments of scikit-learn's `_fit_and_score`."""

    scorer: Any
    fit_params: Params
    score_params: Params
    return_train_score: bool
    error_score: float | str


class Fold:
    """A split of the data that has been through the pipeline's earlier steps.

    Attributes
    ----------
    view
        The kernel values and the last solution, which the fold offers to its fits.
    _head, _head_error
        The fitted earlier steps, or the traceback if their fit failed.
    _X_fit, _targets
        The rows that the last step is fitted on, and y for TRAIN and TEST.
    _scored
        For TRAIN and TEST, the rows that the last step predicts from. A part is missing if the
        scorer must get the whole pipeline and the rows as given.
    _unreported
        Seconds of shared work that are not yet in any cell's `fit_time`.
    """

    def __init__(
        self, X: Data, y: Data, split: Split, model: Any, scoring: Scoring, whole: Table
    ) -> None:
        started = perf_counter()
        self._X, self._y, self._model, self._scoring = X, y, model, scoring
        train, test = self._split = [np.arange(num_samples(X))[np.asarray(rows)] for rows in split]
        (self._X_fit, y_train), (X_test, y_test) = self._rows(TRAIN), self._rows(TEST)
        self._targets = y_train, y_test
        self._fit_params = take_params(X, scoring.fit_params, train)
        self._head: Pipeline | None = None
        self._head_error: str | None = None
        self._scored: dict[int, Data] = {}
        name, _ = last_step(model)
        if name is None and only_predicts(scoring.scorer):
            self._scored = {TRAIN: self._X_fit, TEST: X_test}
        if name is not None:
            self._fit_head(name)
            if self._head is not None and only_predicts(scoring.scorer):
                self._transform(self._head, TEST, X_test)
                if scoring.return_train_score:  # TargetEncoder's `fit_transform` gives other rows
                    self._transform(self._head, TRAIN, self._rows(TRAIN)[0])
            parts = [self._X_fit, self._scored[TEST]] if TEST in self._scored else [self._X_fit]
            rows = np.concatenate(self._split[: len(parts)])
            whole = Table(parts, class_order(model, y, rows))
            train, test = np.arange(len(train)), np.arange(len(train), len(rows))
        self.view = FoldView(whole, (self._X_fit, train), (self._scored.get(TEST), test))
        self._unreported = perf_counter() - started

    def run(self, svm: KernelSVM) -> Params:
        """One cell's result, in the form of scikit-learn's."""
        started = perf_counter()
        error = self._head_error or self._fit(svm)
        fitted = perf_counter()
        cell = {
            "fit_error": error,
            "fit_time": self._unreported + fitted - started,
            "n_test_samples": len(self._split[TEST]),
            "test_scores": self._error_scores() if error else self._score(svm, TEST),
        }
        cell["score_time"] = 0.0 if error else perf_counter() - fitted
        if self._scoring.return_train_score:
            cell["train_scores"] = self._error_scores() if error else self._score(svm, TRAIN)
        self._unreported = 0.0
        return cell

    def _rows(self, part: int) -> tuple[Data, Data]:
        """A new copy of the part's X and y, as given."""
        X, y = split_rows(self._model, self._X, self._y, self._split[part], self._split[TRAIN])
        return X, y

    def _fit_head(self, name: str) -> None:
        head = head_of(self._model)
        params, self._fit_params = divide(self._fit_params, name)
        try:
            self._X_fit = head.fit_transform(self._X_fit, self._targets[TRAIN], **params)
        except Exception:
            self._head_error = self._failure()
        else:
            self._head = head

    def _transform(self, head: Pipeline, part: int, X: Data) -> None:
        """Prepare a part for scoring. A step that fails on it fails again in each cell's scorer."""
        try:
            X = transformed(head, X)
        except Exception:
            return
        if part == TRAIN and _same(X, self._X_fit):
            self._scored[part] = self._X_fit  # which the table knows by its identity
        elif num_samples(X) == len(self._split[part]):
            self._scored[part] = X

    def _fit(self, svm: KernelSVM) -> str | None:
        """Fit the last step. Returns the traceback of a failure, for the search to report."""
        if not _ends_alike_from_any_start(svm):
            self.view.start = None
        try:
            with offering(self._work_for(svm)):
                svm.fit(self._X_fit, self._targets[TRAIN], **self._fit_params)
        except Exception:
            return self._failure()
        self.view.start = read_start(svm)
        return None

    def _work_for(self, svm: KernelSVM) -> FoldView | None:
        return self.view if is_built_in(svm.kernel) else None

    def _failure(self) -> str:
        """The traceback of the exception being handled, unless `error_score` is to raise it."""
        if self._scoring.error_score == "raise":
            raise
        return format_exc()

    def _score(self, svm: KernelSVM, part: int) -> Any:
        scorer, _, score_params, _, error_score = self._scoring
        params = take_params(self._X, score_params, self._split[part])
        if part in self._scored:
            X, y = self._scored[part], self._targets[part]
            with offering(self._work_for(svm)):
                return score(svm, X, y, scorer, params, error_score)
        # This scorer may store the model or change X, so it gets nothing that others rely on.
        model = svm if self._head is None else with_last_step(self._head, svm)
        return score(model, *self._rows(part), scorer, params, error_score)

    def _error_scores(self) -> Any:
        names, error_score = named_scorers(self._scoring.scorer), self._scoring.error_score
        return dict.fromkeys(names, error_score) if names else error_score


def class_order(model: Any, y: Data, rows: Indices) -> Indices:
    """Positions among the rows that sort them by class. Any order is correct; this one is fast."""
    if is_classifier(model):
        with suppress(TypeError, ValueError, IndexError):  # the fits report invalid labels
            return np.argsort(np.ravel(y)[rows], kind="stable")
    return np.arange(len(rows))


def _ends_alike_from_any_start(svm: KernelSVM) -> bool:
    """Whether the fit runs to its end, on a kernel that is surely positive semidefinite."""
    is_convex = svm.coef0 >= 0 if svm.kernel == "poly" else svm.kernel in SEMIDEFINITE_KERNELS
    return bool(is_convex and svm.max_iter == -1)


def _same(first: Data, second: Data) -> bool:
    """Whether both are plain arrays of the same values."""
    return type(first) is type(second) is np.ndarray and np.array_equal(first, second)
