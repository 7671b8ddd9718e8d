"""Support vectors that are copied only once they are needed.

In cross-validation most models predict once, from a shared table, and are then dropped. Copying
their support vectors out of the training rows would take as long as that prediction.
"""

from typing import Any
from weakref import WeakSet

import numpy as np

from fastsvm._core import costs
from fastsvm._core.kernels.row_copies import float64_rows
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Array, Floats, Indices, Matrix


def copy_rows(X: Matrix, rows: Indices) -> Matrix:
    """X[rows] in float64."""
    if not isinstance(X, np.ndarray):
        return X[rows].astype(np.float64, copy=False)
    return float64_rows(X, rows, threads_for(costs.STREAMED_ENTRY * len(rows) * X.shape[1]))


class RowStore:
    """Rows that never change. `X` may be replaced by one that has more at its end."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self._deferred: WeakSet[DeferredRows] = WeakSet()

    def defer(self, places: Indices) -> "DeferredRows":
        rows = DeferredRows(self, places)
        self._deferred.add(rows)
        return rows

    def release(self) -> None:
        """Make the copies that someone still holds, so that nothing refers to these rows."""
        for rows in list(self._deferred):
            rows.copied()


class DeferredRows:
    """Stands for some dense rows in float64. `store` is None once they have been copied."""

    def __init__(self, store: RowStore, places: Indices) -> None:
        self.store: RowStore | None = store
        self.places, self.shape = places, (len(places), store.X.shape[1])

    def copied(self) -> Floats:
        """The same array at every call."""
        if (store := self.store) is not None:
            # Of two threads that get here at once, both keep the first one's copy.
            vars(self).setdefault("_copy", copy_rows(store.X, self.places))
            self.store = None
        return np.asarray(vars(self)["_copy"])

    # These two serve code that reads an estimator's `vars`.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.copied(), dtype, copy=copy)

    def __reduce__(self) -> Any:
        return self.copied().__reduce__()


def undeferred(rows: Matrix | DeferredRows) -> Matrix:
    return rows.copied() if isinstance(rows, DeferredRows) else rows
