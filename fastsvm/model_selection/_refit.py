"""A search's last fit, which can begin before the best candidate is known."""

from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastsvm._sklearn_private import num_samples, split_rows
from fastsvm._svm.base import KernelSVM
from fastsvm._typing import Data
from fastsvm.model_selection._plan import Params, configured, last_step


class Refit:
    def __init__(self, estimator: Any, X: Data, y: Data, fit_params: Params) -> None:
        self._estimator, self._X, self._y, self._fit_params = estimator, X, y, fit_params
        self._head: Pipeline | None = None
        self.seconds = 0.0

    def can_begin_early(self, candidates: list[Params]) -> bool:
        """Whether it has earlier steps, and they are the same whichever candidate wins."""
        name, svm = last_step(self._estimator)
        if name is None or len(self._estimator) == 1 or not isinstance(svm, KernelSVM):
            return False
        keys = {key for params in candidates for key in params}
        return not self._fit_params and all(key.startswith(f"{name}__") for key in keys)

    def begin(self) -> None:
        """Fit the earlier steps. If that fails, it fails again in `finish`."""
        started, head = perf_counter(), clone(self._estimator[:-1])
        with suppress(Exception):
            # A copy, since a step may overwrite its input while a unit still reads it.
            X, y = split_rows(head, self._X, self._y, np.arange(num_samples(self._X)))
            self._X, self._head = head.fit_transform(X, y), head
        self.seconds += perf_counter() - started

    def finish(self, params: Params) -> Any:
        started = perf_counter()
        model = unfitted = configured(self._estimator, params)
        if self._head is not None:
            model.steps, unfitted = [*self._head.steps, model.steps[-1]], model[-1]
        unfitted.fit(*([self._X] if self._y is None else [self._X, self._y]), **self._fit_params)
        self.seconds += perf_counter() - started
        return model
