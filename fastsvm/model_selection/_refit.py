"""A search's last fit, which can begin before the best candidate is known."""

from time import perf_counter
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastsvm._estimators.kernel_svm import KernelSVM
from fastsvm._sklearn_private import num_samples
from fastsvm._typing import Data
from fastsvm.model_selection._pipelines import (
    Params,
    configured,
    head_of,
    last_step,
    with_last_step,
)
from fastsvm.model_selection._sklearn_private import split_rows


class Refit:
    """Fits the best candidate to all rows. `begin` may fit a pipeline's earlier steps beforehand.

    After that, `_head` is those steps and `_X` their output, or `_error` is what they raised.
    `seconds` is the time spent so far.
    """

    def __init__(self, estimator: Any, X: Data, y: Data, fit_params: Params) -> None:
        self._estimator, self._X, self._y, self._fit_params = estimator, X, y, fit_params
        self._head: Pipeline | None = None
        self._error: Exception | None = None
        self.seconds = 0.0

    def can_begin_early(self, candidates: list[Params]) -> bool:
        """Whether it has earlier steps, and they are the same whichever candidate wins."""
        name, svm = last_step(self._estimator)
        if name is None or len(self._estimator) == 1 or not isinstance(svm, KernelSVM):
            return False
        keys = {key for params in candidates for key in params}
        return not self._fit_params and all(key.startswith(f"{name}__") for key in keys)

    def begin(self) -> None:
        """Fit the earlier steps. `finish` raises any error, after those of the search's fits."""
        started, head = perf_counter(), head_of(self._estimator)
        # A copy, since a step may overwrite its input while a unit still reads it.
        X, y = split_rows(head, self._X, self._y, np.arange(num_samples(self._X)))
        try:
            self._X, self._head = head.fit_transform(X, y), head
        except Exception as error:
            self._error = error
        self.seconds += perf_counter() - started

    def finish(self, params: Params) -> Any:
        if self._error is not None:
            raise self._error
        started = perf_counter()
        model = unfitted = configured(self._estimator, params)
        if self._head is not None:
            model, unfitted = with_last_step(self._head, model[-1]), model[-1]
        unfitted.fit(*([self._X] if self._y is None else [self._X, self._y]), **self._fit_params)
        self.seconds += perf_counter() - started
        return model
