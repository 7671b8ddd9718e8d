"""A symmetric matrix that holds each value once, and grows without moving what it has."""

from typing import NamedTuple

import numpy as np

from fastsvm._core import costs
from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.kernels.tabulation import fill_lower, tabulate_transposed
from fastsvm._kernels.formulas import Formula
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Array, Floats, Indices

BYTES_PER_VALUE = 8


def n_values(n_sources: int, n_rows: int) -> int:
    """In a Triangle that has not been unfolded."""
    return n_sources * (n_sources + 1) // 2 + (n_rows - n_sources) * n_sources


class Triangle(NamedTuple):
    """The values among some *sources*, and between those and rows that have only been predicted.

    Training rows and support vectors must be sources. Source i has a row of its values with the
    sources up to i. Its others lie in a column, which is slower to read, unless the triangle has
    been *unfolded* to a square. No value ever changes.
    """

    addresses: Array = np.zeros(0, np.uintp)  # of each row's value with the first source
    strides: Indices = np.zeros(0, np.intp)  # from there to that with the next
    lengths: Indices = np.zeros(0, np.intp)  # of the sources' rows
    source_rows: tuple[Floats, ...] = ()  # arrays that have those end to end
    rectangles: tuple[Floats, ...] = ()  # a row per source, and a column per predicted row

    @property
    def n_sources(self) -> int:
        return len(self.lengths)

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (*self.source_rows, *self.rectangles))

    @property
    def folded_share(self) -> float:
        """Of the values among the sources: those that lie in columns."""
        return 1 - int(self.lengths.sum()) / self.n_sources**2

    def with_predicted(self, kernel: Kernel, n_rows: int, n_threads: int) -> "Triangle":
        """Grown to `n_rows` with this kernel's values."""
        added = np.arange(len(self.addresses), n_rows)
        values = tabulate_transposed(kernel, added, np.arange(self.n_sources), n_threads)
        return self._replace(
            addresses=np.append(self.addresses, _addresses(values, np.ones_like(added))),
            strides=np.append(self.strides, np.full_like(added, len(added))),
            rectangles=(*self.rectangles, values),
        )

    def with_sources(self, kernel: Kernel, n_rows: int, n_threads: int) -> "Triangle":
        """The same, but all rows become sources. Those that were predicted move, to make room."""
        n_sources, n_known = self.n_sources, len(self.addresses)
        lengths = np.arange(n_sources, n_rows) + 1
        values = np.empty(lengths.sum())
        addresses = np.append(self.addresses[:n_sources], _addresses(values, lengths))
        moved, added = range(n_sources, n_known), range(n_known, n_rows)
        if moved:
            fill_lower(self._as_stored(), addresses, moved, range(n_sources), n_threads)
            fill_lower(kernel, addresses, moved, moved, n_threads)
        fill_lower(kernel, addresses, added, range(n_rows), n_threads)
        strides, lengths = np.ones(n_rows, np.intp), np.append(self.lengths, lengths)
        return Triangle(addresses, strides, lengths, (*self.source_rows, values))

    def unfolded(self) -> "Triangle":
        n_sources, kernel = self.n_sources, self._as_stored()
        n_threads = threads_for(kernel.cost * n_sources**2)
        values = tabulate_transposed(kernel, np.arange(n_sources), np.arange(n_sources), n_threads)
        lengths = np.full(n_sources, n_sources)
        addresses = np.append(_addresses(values, lengths), self.addresses[n_sources:])
        return self._replace(addresses=addresses, lengths=lengths, source_rows=(values,))

    def _as_stored(self) -> MetricKernel:
        rows = np.arange(len(self.addresses))
        return MetricKernel(self, rows, rows, Formula("dot", "identity"), costs.STORED_VALUE)


def _addresses(values: Floats, lengths: Indices) -> Array:
    """Of runs of the values that have these lengths."""
    starts = (np.cumsum(lengths) - lengths).astype(np.uintp)
    return np.uintp(values.ctypes.data) + BYTES_PER_VALUE * starts
