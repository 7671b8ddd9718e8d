"""A linear model's weight vectors, for one that does not hold them."""

import numpy as np
import scipy.sparse as sp

from fastsvm._model.one_vs_one import machine_numbers
from fastsvm._model.record import KernelModel
from fastsvm._typing import Matrix


def summed_weights(model: KernelModel) -> Matrix:
    """Each machine's sum of its support vectors times their coefficients."""
    machines = np.repeat(machine_numbers(model.n_classes), model.n_support, axis=0).T
    positions = np.broadcast_to(np.arange(len(model.support)), machines.shape)
    factors = sp.csr_array(
        (model.dual_coef.ravel(), (machines.ravel(), positions.ravel())),
        shape=(len(model.intercept), len(model.support)),
    )
    vectors = model.support_vectors
    if not sp.issparse(vectors):
        return factors @ vectors
    # SciPy's product takes memory for every column, so it gets only those in use.
    used, packed = np.unique(vectors.indices, return_inverse=True)
    shape = vectors.shape[0], len(used)
    weights = factors @ sp.csr_array((vectors.data, packed, vectors.indptr), shape=shape)
    shape = factors.shape[0], vectors.shape[1]
    return sp.csr_array((weights.data, used[weights.indices], weights.indptr), shape=shape)
