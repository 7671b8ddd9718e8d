"""A kernel function's values among the training samples, from as few calls as memory allows.

A small matrix takes one call, as in scikit-learn. Of a larger one only the lower triangle is
computed, in blocks, and is kept in float64 or else in float32. If even that exceeds the cache, each
large working set gets a triangle of its own, and the gradient is updated by further calls.
"""

from dataclasses import replace
from math import isqrt
from typing import Any, Self

import numpy as np
from sklearn.utils import gen_batches, gen_even_slices

from fastsvm._core.kernels.bounded_sums import TiledSums
from fastsvm._core.kernels.tabulation import tabulate
from fastsvm._dual.gathering import GatheredGram
from fastsvm._inputs.storage import in_bytes
from fastsvm._kernels import callables
from fastsvm._kernels.callables import (
    KernelFunction,
    evaluate,
    function_kernel,
    is_pairwise,
    probe,
    with_row_access,
)
from fastsvm._kernels.gram import (
    ROUNDING_ASYMMETRY,
    SLIGHT_ASYMMETRY,
    Gram,
    TriangleGram,
    in_float32_range,
    stored_gram,
)
from fastsvm._kernels.products import GramProducts
from fastsvm._kernels.rounding import ValueBounds
from fastsvm._kernels.table import Table, n_values, readable, triangle_cost
from fastsvm._sklearn_private import num_samples, take_rows
from fastsvm._typing import Array, Data, Floats, Indices

DIAGONAL_BLOCK = 64  # rows per call for the diagonal alone. Each call computes their whole square
SETS_OF_CALLS = 3  # a working set has at least so many times CALL_SIDE rows, if the cache allows


class FunctionValues:
    """It is itself a kernel function, whose samples are row numbers in a column.

    A search passes it to every fit in place of the user's function, and so evaluates that once.

    Attributes
    ----------
    function
        The user's.
    is_pairwise
        Whether the function may be called on any part of the samples.
    values
        The whole matrix, the rows of its lower triangle end to end, or None.
    _largest, _asymmetry
        Of a triangle: its largest absolute value, and the largest asymmetry near its diagonal.
    """

    def __init__(
        self, function: KernelFunction, X: Data, cache_bytes: int, is_tested: bool = False
    ) -> None:
        """`is_tested` says that the function is known to be pairwise and symmetric."""
        self.function, self._cache_bytes, self._n_rows = function, cache_bytes, num_samples(X)
        self._X = X
        self.values: Array | None = None
        self.is_pairwise, self._largest, self._asymmetry = True, 0.0, 0.0
        needs_whole = is_small = self._n_rows <= callables.CALL_SIDE
        if not (is_small or is_tested):
            rows, among = probe(function, X)
            self.is_pairwise = is_pairwise(function, X, rows, among)
            needs_whole = among is None or not self.is_pairwise or not _is_symmetric(among)
        if needs_whole:
            self.values = readable(evaluate(function, X, X))
            if is_small and not is_tested:
                self.is_pairwise = is_pairwise(function, X, np.arange(self._n_rows), self.values)
            return
        self._X, count = with_row_access(X), n_values(self._n_rows, self._n_rows)
        for dtype in np.float64, np.float32:
            if count * np.dtype(dtype).itemsize <= cache_bytes:
                self.values = self._triangle(np.empty(count, dtype))
                break

    def __call__(self, A: Array, B: Array) -> Floats:
        firsts, seconds = A[:, 0].astype(np.intp), B[:, 0].astype(np.intp)
        kernel = self._table().kernel(firsts, seconds)
        return tabulate(kernel, np.arange(len(firsts)), np.arange(len(seconds)), 1)

    def samples(self, numbers: Array) -> Data:
        """The user's samples that this column of row numbers stands for."""
        return take_rows(with_row_access(self._X), numbers[:, 0].astype(np.intp))

    def restore(self, svm: Any) -> None:
        """Make an SVM that was fitted to row numbers one of the user's function and samples."""
        svm.kernel, svm._training_samples = self.function, self.samples(svm._training_samples)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and a search clones its estimator for every fit

    def gram(self, rows: Indices | None = None) -> Gram:
        """Among these rows, or all of them."""
        if self.values is not None and self.values.ndim == 2:
            matrix = self.values if rows is None else self.values[np.ix_(rows, rows)]
            return replace(stored_gram(matrix), bytes_held=self.values.nbytes)
        places = np.arange(self._n_rows) if rows is None else rows
        X = self._X if rows is None else take_rows(self._X, rows)
        if self.values is None:
            return self._gathered(X, self._diagonal())
        table = self._table()
        kernel = table.kernel(places, places, cost=triangle_cost(len(places)))
        diagonal = self.values[places * (places + 3) // 2].astype(np.float64)
        lengths = np.full(len(places), self._largest**0.5)
        bounds = ValueBounds.of_stored(lengths, np.full(len(places), self._asymmetry))
        if table.is_float32:
            bounds = bounds.held_in_float32()
        is_exact = not table.is_float32 and self._asymmetry <= ROUNDING_ASYMMETRY * self._largest
        proving = kernel if is_exact else function_kernel(self.function, X, X)
        return TriangleGram(
            kernel,
            TiledSums(proving, bounds.error_factors[1] * is_exact),
            diagonal,
            bounds,
            self._largest,
            in_float32_range(self._largest),
            asymmetry=self._asymmetry,
            bytes_held=self.values.nbytes,
            precise=None if is_exact else lambda: self._gathered(X, diagonal),
        )

    def _table(self) -> Table:
        assert self.values is not None
        if self.values.ndim == 2:
            return Table.of_matrix(self.values)
        return Table.of_triangle(self.values, self._n_rows)

    def _triangle(self, values: Array) -> Array | None:
        """Fill these. None if they are float32, and the function's values are beyond its range."""
        blocks = list(gen_even_slices(self._n_rows, -(-self._n_rows // callables.CALL_SIDE)))
        for number, rows in enumerate(blocks):
            samples = take_rows(self._X, rows)
            for columns in blocks[: number + 1]:
                others = samples if columns is rows else take_rows(self._X, columns)
                block = evaluate(self.function, samples, others)
                self._largest = max(self._largest, block.max(), -block.min())
                if values.dtype == np.float32 and not in_float32_range(self._largest or 1):
                    return None
                if columns is rows:
                    self._asymmetry = max(self._asymmetry, (block - block.T).max())
                for i, row in enumerate(block, rows.start):
                    start, part = i * (i + 1) // 2 + columns.start, row[: i + 1 - columns.start]
                    values[start : start + len(part)] = part
        return values

    def _diagonal(self) -> Floats:
        parts = (take_rows(self._X, rows) for rows in gen_batches(self._n_rows, DIAGONAL_BLOCK))
        return np.concatenate([evaluate(self.function, X, X).diagonal().copy() for X in parts])

    def _gathered(self, X: Data, diagonal: Floats) -> Gram:
        """Nothing is known of the values' sizes, so each product measures its own terms."""
        function, cache_bytes, side = self.function, self._cache_bytes, callables.CALL_SIDE
        kernel, largest = function_kernel(function, X, X), float(np.abs(diagonal).max())
        sums = TiledSums(kernel, np.zeros(len(diagonal)))
        by_calls = Gram(kernel, sums, diagonal, ValueBounds.unknown(len(diagonal)), largest, False)

        def gram_of(rows: Indices) -> Gram:
            known = FunctionValues(function, take_rows(X, rows), cache_bytes, is_tested=True)
            return known.gram()

        # In float64, and with a few rows to spare for the extremes that a working set always has.
        most = max(isqrt(cache_bytes // 4), side) * 15 // 16
        return GatheredGram(
            **vars(replace(by_calls, table_rows=max(isqrt(cache_bytes // 8), side))),
            products=GramProducts(by_calls),
            gram_of=gram_of,
            cache_bytes=cache_bytes,
            sizes=(min(SETS_OF_CALLS * side, most), most),
        )


def _is_symmetric(values: Floats) -> bool:
    return bool((values - values.T).max() <= SLIGHT_ASYMMETRY * np.abs(values).max())


def with_known_values(svm: Any, X: Data) -> tuple[Any, Data]:
    """The kernel and the X by which many fits of this SVM evaluate its function only once.

    They are the given ones for any other kernel, or if the values cannot be kept.
    """
    if not callable(svm.kernel) or isinstance(svm.kernel, FunctionValues):
        return svm.kernel, X
    known = FunctionValues(svm.kernel, X, in_bytes(svm.cache_size))
    if known.values is None or not known.is_pairwise:
        return svm.kernel, X
    return known, np.arange(num_samples(X))[:, None]
