"""The kernel values within each class, and the Gram whose pairs of classes share them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.pair_kernel import PairKernel
from fastsvm._core.kernels.tabulation import extend_table
from fastsvm._core.operators.pair import PairOperator
from fastsvm._core.runtime.thread_team import run_in_team
from fastsvm._core.smo.kernel_operator import KernelOperator
from fastsvm._kernels.gram import Gram
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Array, Indices


class ClassTables(NamedTuple):
    """Room for the square tables of some classes at a time."""

    members: Indices  # the rows, class by class
    starts: Indices  # of each class among the members, and the end of the last
    labels: Indices  # per row
    ranks: Indices  # per row: its position within its class
    values: Array  # float32 or float64
    addresses: Array  # per class: that of its table among the values, while it has one
    bytes_between: int  # the most that a pair needs for the values between its classes

    @classmethod
    def empty(
        cls, n_rows: int, members: Indices, counts: Indices, classes: Indices, values: Array
    ) -> Self:
        """For pairs of these classes. `values` is the room."""
        starts, (labels, ranks) = np.append(0, counts.cumsum()), np.zeros((2, n_rows), np.intp)
        labels[members] = np.arange(len(counts)).repeat(counts)
        ranks[members] = np.arange(len(members)) - starts[:-1].repeat(counts)
        addresses, between = np.zeros(len(counts), np.uintp), np.sort(counts[classes])[-2:].prod()
        return cls(
            members, starts, labels, ranks, values, addresses, 2 * int(between) * values.itemsize
        )

    def fill(self, kernel: Kernel, classes: Indices, start: int) -> None:
        """Compute these classes' tables, end to end from that position among the values."""
        sizes = np.diff(self.starts)[classes]
        ends = start + np.square(sizes).cumsum()

        def fill_one(k: int) -> None:
            size, first = sizes[k], self.starts[classes[k]]
            table = self.values[ends[k] - size**2 : ends[k]].reshape(size, size)
            extend_table(kernel, self.members[first : first + size], table, 0, 1)
            self.addresses[classes[k]] = table.ctypes.data

        run_in_team(fill_one, len(classes), threads_for(kernel.cost * (ends[-1] - start)))


@dataclass(frozen=True, kw_only=True)
class PairGram(Gram):
    """For problems that each have all the rows of two classes, whose tables are filled."""

    tables: ClassTables

    @classmethod
    def of(cls, gram: Gram, tables: ClassTables) -> Self:
        paired = cls(**vars(gram.looked_up(gram.kernel)), tables=tables)
        if tables.values.dtype == np.float64:
            return paired
        return replace(paired, bounds=gram.bounds.held_in_float32(), precise=lambda: gram)

    def in_float64(self) -> Gram:
        is_rounded = self.tables.values.dtype == np.float32
        return self.precise() if is_rounded and self.precise else self

    def share_cache(self, cache_bytes: int, n_problems: int, size: int) -> tuple[int, int]:
        between = self.tables.bytes_between
        left = max(cache_bytes - self.tables.values.nbytes, between)
        # As much again holds at least half of a balanced pair's kernel rows.
        n_busy = min(max(left // (2 * between), 1), n_problems)
        return n_busy, left // n_busy - between

    def operator(self, cache_bytes: int, pack_bytes: int) -> KernelOperator:
        own = self.looked_up(PairKernel(self.kernel, self.tables))
        return PairOperator(own, cache_bytes, pack_bytes)
