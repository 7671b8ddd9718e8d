"""SciPy's sparse containers, of which the `*_matrix` ones are deprecated, and their stored form."""

from typing import Any

import scipy.sparse as sp

from fastsvm._typing import Matrix


def sparse_class(name: str) -> Any:
    """SciPy's class of this name. An array class stands in for a matrix class that is gone."""
    return getattr(sp, name, None) or getattr(sp, name.replace("_matrix", "_array"))


def to_parts(matrix: Matrix) -> tuple[str, tuple[Any, ...], tuple[int, ...]]:
    """The name of a class, and the arrays and shape from which it builds this matrix."""
    matrix = matrix if matrix.format == "csc" else matrix.tocsr()
    name = f"{matrix.format}_{'array' if isinstance(matrix, sp.sparray) else 'matrix'}"
    if matrix.format == "csc" and matrix.nnz < matrix.shape[1]:
        # Coordinates take an index per entry, where `indptr` takes one per column.
        entries = matrix.tocoo()
        return name, (entries.data, (entries.row, entries.col)), matrix.shape
    return name, (matrix.data, matrix.indices, matrix.indptr), matrix.shape


def from_parts(name: str, arrays: tuple[Any, ...], shape: tuple[int, ...]) -> Matrix:
    return sparse_class(name)(arrays, shape=shape)
