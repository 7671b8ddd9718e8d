"""The decision values of a fitted model's machines, a block of rows at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from fastsvm._core.expansion import expand
from fastsvm._core.kernel import Kernel, StoredKernel
from fastsvm._core.matrices import STORED_TYPES
from fastsvm._kernels.callables import with_row_access
from fastsvm._kernels.direct import direct_metric
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import Layout
from fastsvm._sklearn_private import num_samples, take_rows
from fastsvm._threads import threads_for
from fastsvm._typing import Array, Data, Floats, Indices, Matrix

BLOCK_ENTRIES = 1 << 21  # of any one array that a block of rows needs

# Below this many rows, laying out the support vectors for the tiles costs more than it saves.
FEWEST_FOR_TILES = 6

# Maps a block of rows to an array with a row per machine and a column per row of the block.
Scorer: TypeAlias = Callable[[Data], Floats]


class Machines(NamedTuple):
    """Kernel expansions over shared support vectors, as src/expansion.pxd describes them."""

    weights: Floats
    run_ends: Indices
    outputs: Indices
    n_outputs: int

    def sums(self, kernel: Kernel, n_targets: int, sources: Indices | None = None) -> Floats:
        n_sources = self.weights.shape[1]
        sources = np.arange(n_sources) if sources is None else sources
        sums = np.zeros((self.n_outputs, n_targets))
        n_threads = threads_for(kernel.cost * n_sources * n_targets)
        targets = np.arange(n_targets)
        expand(kernel, sources, self.weights, self.run_ends, self.outputs, targets, sums, n_threads)
        return sums


def formula_scorer(
    machines: Machines, formula: Formula, vectors: Matrix, X: Matrix
) -> tuple[Scorer, int]:
    """The scorer, and the entries that it needs per row."""
    if X.shape[0] < FEWEST_FOR_TILES:

        def few_rows(block: Matrix) -> Floats:
            metric = direct_metric(formula, vectors, block)
            if metric is None:
                return machines.sums(Layout(formula, vectors).kernel(block), block.shape[0])
            return machines.sums(StoredKernel(formula.apply(metric)), block.shape[0])

        return few_rows, 1

    layout = Layout(formula, vectors)
    if sp.issparse(vectors):
        per_row = layout.width + X.size // X.shape[0]
    else:
        is_in_place = not sp.issparse(X) and X.flags.c_contiguous and X.dtype.char in STORED_TYPES
        per_row = 1 if is_in_place else layout.width
    return lambda block: machines.sums(layout.kernel(block), block.shape[0]), per_row


def linear_scorer(coef: Matrix, X: Matrix) -> tuple[Scorer, int]:
    if sp.issparse(coef) and sp.issparse(X):
        columns = coef.T.tocsr()  # no copy, for a model as `fit` leaves it
        return lambda block: (block @ columns).toarray().T, 1 + X.nnz // X.shape[0]
    per_row = 1 if X.dtype == np.float64 and not sp.issparse(coef) else X.size // X.shape[0]
    return lambda block: (block @ coef.T).T, per_row


def in_blocks(X: Data, entries_per_row: int, compute: Callable[[Data], Array]) -> Array:
    """The results for all rows, with working memory that does not grow with their number."""
    n_rows, size = num_samples(X), max(BLOCK_ENTRIES // entries_per_row, 1)
    if n_rows <= size:
        return compute(X)
    X = with_row_access(X)
    first = compute(take_rows(X, slice(0, size)))
    results = np.empty((n_rows, *first.shape[1:]), first.dtype)
    results[:size] = first
    for start in range(size, n_rows, size):
        results[start : start + size] = compute(take_rows(X, slice(start, start + size)))
    return results
