"""The machines' sums for many rows of a few columns, such as a raster, by the Gauss transform."""

from collections.abc import Callable
from typing import Self

import numpy as np

from fastsvm._core import costs
from fastsvm._kernels.few_columns import gauss_transform, has_transform, sample_rows
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import Layout
from fastsvm._model.one_vs_one import machine_numbers
from fastsvm._model.record import KernelModel
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Floats, Matrix


class TransformedSums:
    """Each machine gets a transform of its own, from the support vectors of its two classes."""

    ENTRIES_PER_ROW = 4  # of working memory, in its largest array

    def __init__(self, model: KernelModel, formula: Formula, layout: Layout) -> None:
        self._model, self._formula, self._layout = model, formula, layout

    @classmethod
    def if_quicker(
        cls, model: KernelModel, formula: Formula, layout: Layout, X: Matrix, votes_only: bool
    ) -> Self | None:
        """Quicker than tiles, which serve all machines at once, and votes in float32."""
        n_rows, n_machines = X.shape[0], len(model.intercept)
        if not has_transform(formula, model.support_vectors, n_rows):
            return None
        sample = sample_rows(X)
        transform = gauss_transform(formula, model.support_vectors, sample, layout.kernel(sample))
        cost = n_machines * transform.expansion_cost(model.dual_coef.size / n_machines, n_rows)
        value_cost = layout.cost * (1 if votes_only else costs.FLOAT64_FACTOR)
        is_quicker = cost < value_cost * len(model.support) * n_rows
        return cls(model, formula, layout) if is_quicker else None

    def sums(self, X: Matrix, by_tiles: Callable[[Matrix], Floats]) -> Floats:
        """A row per machine and a column per row of X. `by_tiles` does the same for any rows."""
        model, targets = self._model, np.arange(X.shape[0])
        transform = gauss_transform(self._formula, model.support_vectors, X, self._layout.kernel(X))
        machines = np.repeat(machine_numbers(model.n_classes), model.n_support, axis=0).T
        sums = np.zeros((len(model.intercept), len(targets)))
        is_doubtful = np.zeros(len(targets), bool)
        for machine, out in enumerate(sums):
            coef_rows, sources = np.nonzero((machines == machine) & (model.dual_coef != 0))
            if len(sources):
                n_threads = threads_for(transform.expansion_cost(len(sources), len(targets)))
                coef = model.dual_coef[coef_rows, sources]
                transform.expand(np.ascontiguousarray(sources), coef, targets, out, n_threads)
                # With an intercept of zero, the far terms that the transform drops set the sign.
                error = transform.expansion_error() * np.abs(coef).sum()
                is_doubtful |= np.abs(out + model.intercept[machine]) <= error
        if len(doubtful := np.flatnonzero(is_doubtful)):
            sums[:, doubtful] = by_tiles(X[doubtful])
        return sums
