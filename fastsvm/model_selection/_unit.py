"""Fits and scores the cells of one unit of a search."""

from collections.abc import Iterator
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline

from fastsvm._sklearn_private import (
    fit_and_score,
    num_samples,
    only_predicts,
    score,
    split_rows,
    take_params,
)
from fastsvm._svm.base import KernelSVM
from fastsvm._typing import Data, Indices
from fastsvm.model_selection._plan import Params, Unit, configured, last_step
from fastsvm.model_selection._table import FoldView, Table

Cell = tuple[int, int]  # a candidate and a fold
Split = tuple[Indices, Indices]


class Scoring(NamedTuple):
    """The same for every cell. The names are those that scikit-learn's own fits take."""

    scorer: Any
    fit_params: Params
    score_params: Params
    return_train_score: bool
    error_score: float | str


def run_unit(
    X: Data,
    y: Data,
    estimator: BaseEstimator,
    scoring: Scoring,
    unit: Unit,
    candidates: dict[int, Params],
    splits: dict[int, Split],
) -> dict[Cell, Params]:
    """Each cell's scores and times. X is an argument of its own so that Dask sends it only once."""
    results = {}
    if unit.can_share:
        models = {number: configured(estimator, params) for number, params in candidates.items()}
        results = dict(_shared_cells(X, y, scoring, unit, models, splits))
    # A cell that failed above fails again here, where scikit-learn applies `error_score`.
    for number, params in candidates.items():
        for fold, (train, test) in splits.items():
            if (number, fold) not in results:
                results[number, fold] = fit_and_score(
                    clone(estimator),
                    X,
                    y,
                    train=train,
                    test=test,
                    parameters=params,
                    verbose=0,
                    return_times=True,
                    **scoring._asdict(),
                )
    return results


def _shared_cells(
    X: Data, y: Data, scoring: Scoring, unit: Unit, models: dict[int, Any], splits: dict[int, Split]
) -> Iterator[tuple[Cell, Params]]:
    any_model = models[unit.kernels[0][0]]
    whole = Table([X], _class_order(any_model, y, np.arange(num_samples(X))))
    for position, split in splits.items():
        with suppress(Exception):
            fold = _Fold(X, y, split, any_model, scoring, whole)
            for chain in unit.kernels:
                fold.view.previous, fold.view.n_fits = None, len(chain) * len(splits)
                for number in chain:
                    with suppress(Exception):
                        yield (number, position), fold.run(clone(last_step(models[number])[1]))


def _class_order(model: Any, y: Data, rows: Indices) -> Indices:
    """Positions among the rows that sort them by class. Any order is correct; this one is fast."""
    with suppress(TypeError, IndexError):  # invalid labels are for the fits to report
        if is_classifier(model):
            return np.argsort(np.ravel(y)[rows], kind="stable")
    return np.arange(len(rows))


class _Fold:
    """A split of the data that has been through the pipeline's earlier steps."""

    def __init__(
        self, X: Data, y: Data, split: Split, model: Any, scoring: Scoring, whole: Table
    ) -> None:
        started = perf_counter()
        self._X, self._split, self._scoring = X, split, scoring
        train, test = (np.arange(num_samples(X))[rows] for rows in split)
        X_train, y_train = split_rows(model, X, y, train)
        X_test, y_test = split_rows(model, X, y, test, train)
        self._fit_params = take_params(X, scoring.fit_params, train)
        self._name, _ = last_step(model)
        self._head = None
        if self._name is not None:
            head_params, self._fit_params = _divide(self._fit_params, f"{self._name}__")
            self._head = clone(model[:-1]) if len(model) > 1 or head_params else None
        if self._head is not None:
            X_train = self._head.fit_transform(X_train, y_train, **head_params)
            X_test = self._head.transform(X_test)
            whole = Table([X_train, X_test], _class_order(model, y, np.concatenate([train, test])))
            train, test = np.arange(len(train)), len(train) + np.arange(len(test))
        self._parts = (X_train, y_train), (X_test, y_test)
        self.view = FoldView(whole, (X_train, train), (X_test, test))
        self._unbilled = perf_counter() - started

    def run(self, svm: KernelSVM) -> Params:
        started = perf_counter()
        # From another start, a fit that is cut short or not convex could end somewhere else.
        if svm.max_iter != -1 or svm.kernel == "sigmoid":
            self.view.previous = None
        svm._shared, self.view.budget = self.view, svm._cache_bytes
        try:
            svm.fit(*self._parts[0], **self._fit_params)
            self.view.previous, fitted = svm, perf_counter()
            result = {"test_scores": self._score(svm, 1), "score_time": perf_counter() - fitted}
            if self._scoring.return_train_score:
                result["train_scores"] = self._score(svm, 0)
        finally:
            del svm._shared
        fit_time, self._unbilled = self._unbilled + fitted - started, 0.0
        return result | {"fit_time": fit_time, "fit_error": None}

    def _score(self, svm: KernelSVM, part: int) -> Any:
        scorer, _, score_params, _, error_score = self._scoring
        (X, y), rows, model = self._parts[part], self._split[part], svm
        if self._name is not None and not only_predicts(scorer):
            model = Pipeline([*(self._head.steps if self._head else []), (self._name, svm)])
            X, _ = split_rows(model, self._X, None, rows, self._split[0])
        return score(model, X, y, scorer, take_params(self._X, score_params, rows), error_score)


def _divide(params: Params, prefix: str) -> tuple[Params, Params]:
    """Those for the earlier steps, and those for the last step by its own names for them."""
    last = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
    return {key: params[key] for key in params if not key.startswith(prefix)}, last
