"""Kernels that the user supplies as a function of two collections of samples."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, gen_batches

from fastsvm._core.kernels.kernel import CallbackKernel
from fastsvm._inputs.validation import aligned
from fastsvm._kernels.gram import Gram, opaque_gram, stored_gram
from fastsvm._sklearn_private import num_samples, take_rows
from fastsvm._typing import Data, Floats, Indices

KernelFunction: TypeAlias = Callable[[Data, Data], Data]

DIAGONAL_BLOCK = 64  # rows per call for the diagonal. Each call computes their whole square


def evaluate(function: KernelFunction, A: Data, B: Data) -> Floats:
    """The function's values, checked."""
    values = function(A, B)
    values = values.toarray() if sp.issparse(values) else np.asarray(values)
    expected = num_samples(A), num_samples(B)
    if values.shape != expected:
        raise ValueError(
            f"The kernel returned shape {values.shape} where {expected} was expected: "
            "it needs a row per sample of its first argument and a column per sample of its second."
        )
    checked: Floats = check_array(values, dtype=np.float64, input_name="kernel")
    return aligned(checked)


def with_row_access(X: Data) -> Data:
    """Some sparse formats cannot be indexed by rows."""
    return X.tocsr() if sp.issparse(X) and X.format != "csc" else X


def callable_gram(function: KernelFunction, X: Data, cache_bytes: int) -> Gram:
    """One call with the whole of X if the matrix fits in the cache, else blocks on demand."""
    n_rows = num_samples(X)
    if n_rows**2 * np.dtype(np.float64).itemsize <= cache_bytes:
        matrix = evaluate(function, X, X)
        return replace(stored_gram(matrix), bytes_held=matrix.nbytes)
    X = with_row_access(X)

    def block(sources: Indices | slice, targets: Indices | slice) -> Floats:
        # Prediction passes the support vectors second.
        return evaluate(function, take_rows(X, targets), take_rows(X, sources)).T

    diagonal, asymmetry = np.empty(n_rows), 0.0
    for rows in gen_batches(n_rows, DIAGONAL_BLOCK):
        square = block(rows, rows)
        diagonal[rows], asymmetry = square.diagonal(), max(asymmetry, (square - square.T).max())
    return opaque_gram(CallbackKernel(block), diagonal, asymmetry)
