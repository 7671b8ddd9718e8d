"""A symmetric matrix that holds each value once, and grows without moving what it has."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from fastsvm._core import costs
from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.kernels.tabulation import fill_lower, tabulate
from fastsvm._kernels.formulas import Formula
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Array, Floats, Indices

BYTES_PER_VALUE = 8


def n_values(n_sources: int, n_rows: int) -> int:
    """In a Triangle that has not been unfolded."""
    return n_sources * (n_sources + 1) // 2 + (n_rows - n_sources) * n_sources


class Triangle(NamedTuple):
    """Row i has the columns up to i, among the first `n_sources`. No value ever changes.

    Training rows and support vectors must be *sources*. The later rows have only been predicted,
    and lack the values among themselves. The rest of a source's values lie in its column, which is
    slower to read, unless the triangle has been *unfolded* to give it a whole row.
    """

    n_sources: int = 0
    addresses: Array = np.zeros(0, np.uintp)  # of each row
    lengths: Indices = np.zeros(0, np.intp)  # of the sources' rows
    sources: tuple[Floats, ...] = ()  # arrays with their rows end to end
    predicted: tuple[Floats, ...] = ()  # matrices

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (*self.sources, *self.predicted))

    @property
    def unfolded_nbytes(self) -> int:
        """Of the sources' whole rows."""
        return BYTES_PER_VALUE * self.n_sources * len(self.addresses)

    @property
    def folded_share(self) -> float:
        """Of the sources' values: those that lie in their columns."""
        return 1 - int(self.lengths.sum()) / (self.n_sources * len(self.addresses))

    def with_predicted(self, kernel: Kernel, n_rows: int, n_threads: int) -> "Triangle":
        """Grown to `n_rows` with this kernel's values."""
        rows = range(len(self.addresses), n_rows)
        values = np.empty((len(rows), self.n_sources))
        added = _addresses(values, np.full(len(rows), self.n_sources))
        addresses = np.concatenate([self.addresses, added])
        fill_lower(kernel, addresses, rows, range(self.n_sources), n_threads)
        return self._replace(addresses=addresses, predicted=(*self.predicted, values))

    def with_sources(self, kernel: Kernel, n_rows: int, n_threads: int) -> "Triangle":
        """The same, but all rows become sources. Those that were predicted move, to make room."""
        n_sources, n_known = self.n_sources, len(self.addresses)
        lengths = np.arange(n_sources, n_rows) + 1
        values, start = np.empty(lengths.sum()), 0
        for length, row in enumerate(chain(*self.predicted), n_sources + 1):
            values[start : start + n_sources] = row
            start += length
        addresses = np.concatenate([self.addresses[:n_sources], _addresses(values, lengths)])
        moved, added = range(n_sources, n_known), range(n_known, n_rows)
        fill_lower(kernel, addresses, moved, moved, n_threads)
        fill_lower(kernel, addresses, added, range(n_rows), n_threads)
        lengths = np.concatenate([self.lengths, lengths])
        return Triangle(n_rows, addresses, lengths, (*self.sources, values))

    def unfolded(self) -> "Triangle":
        n_sources, rows = self.n_sources, np.arange(len(self.addresses))
        as_stored = MetricKernel(self, rows, rows, Formula("dot", "identity"), costs.STORED_VALUE)
        n_threads = threads_for(as_stored.cost * n_sources * len(rows))
        values = tabulate(as_stored, rows[:n_sources], rows, n_threads)
        lengths = np.full(n_sources, len(rows))
        addresses = np.concatenate([_addresses(values, lengths), self.addresses[n_sources:]])
        return self._replace(addresses=addresses, lengths=lengths, sources=(values,))


def _addresses(values: Floats, lengths: Indices) -> Array:
    """Of rows with these lengths that lie end to end."""
    starts = (np.cumsum(lengths) - lengths).astype(np.uintp)
    return np.uintp(values.ctypes.data) + BYTES_PER_VALUE * starts
