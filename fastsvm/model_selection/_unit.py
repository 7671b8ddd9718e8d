"""Fits and scores the cells of one unit of a search."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from fastsvm._sklearn_private import num_samples
from fastsvm._typing import Data
from fastsvm.model_selection._fold import Fold, Scoring, Split, class_order
from fastsvm.model_selection._pipelines import Params, configured, last_step
from fastsvm.model_selection._plan import Unit
from fastsvm.model_selection._sklearn_private import fit_and_score
from fastsvm.model_selection._table import Table

Cell = tuple[int, int]  # a candidate and a fold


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
    if unit.can_share:
        models = {number: configured(estimator, params) for number, params in candidates.items()}
        return dict(_shared_cells(X, y, scoring, unit, models, splits))
    return {
        (number, fold): fit_and_score(
            clone(estimator),
            X,
            y,
            train=train,
            test=test,
            parameters=params,
            verbose=0,
            return_times=True,
            return_n_test_samples=True,
            **scoring._asdict(),
        )
        for number, params in candidates.items()
        for fold, (train, test) in splits.items()
    }


def _shared_cells(
    X: Data, y: Data, scoring: Scoring, unit: Unit, models: dict[int, Any], splits: dict[int, Split]
) -> Iterator[tuple[Cell, Params]]:
    any_model = models[unit.kernels[0][0]]
    whole = Table([X], class_order(any_model, y, np.arange(num_samples(X))))
    for position, split in splits.items():
        fold = Fold(X, y, split, any_model, scoring, whole)
        for chain in unit.kernels:
            fold.view.start, fold.view.n_fits = None, len(chain) * len(splits)
            for number in chain:
                yield (number, position), fold.run(clone(last_step(models[number])[1]))
