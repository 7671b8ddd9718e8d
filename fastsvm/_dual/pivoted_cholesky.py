"""A low-rank factor F of a kernel matrix, K ≈ FF', by Cholesky's method with pivoting.

Fine and Scheinberg, "Efficient SVM training using low-rank kernel representations", 2001.
"""

import numpy as np

from fastsvm._core.kernels.tabulation import tabulate
from fastsvm._kernels.gram import Gram
from fastsvm._typing import Floats, Indices

# What is left of a diagonal entry is rounding noise below this share of it.
NOISE = 1e-14


def pivoted_cholesky(gram: Gram, rows: Indices, max_rank: int) -> tuple[Floats, bool]:
    """The factor for these rows, and whether more columns would add nothing to it."""
    residual = gram.diagonal[rows]
    noise = NOISE * np.abs(residual)
    columns = np.zeros((max_rank, len(rows)))
    for rank in range(max_rank):
        pivot = int(np.argmax(residual - noise))
        if not residual[pivot] > noise[pivot]:
            return np.ascontiguousarray(columns[: max(rank, 1)].T), True
        values = tabulate(gram.kernel, rows[pivot : pivot + 1], rows, 1)[0]
        columns[rank] = (values - columns[:rank, pivot] @ columns[:rank]) / np.sqrt(residual[pivot])
        residual -= np.square(columns[rank])
        residual[pivot] = 0
    return np.ascontiguousarray(columns.T), max_rank >= len(rows)
