"""The passes over the user's rows, for every stored type, instruction set and number of threads."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastsvm._core.kernels.fingerprints import recognise
from fastsvm._core.kernels.linear_sums import weight_vectors
from fastsvm._core.kernels.moments import column_moments
from fastsvm._core.kernels.row_copies import float64_rows
from fastsvm._sharing.rows import HashedRows, Index

pytestmark = pytest.mark.usefixtures("instruction_set")

TYPES = np.float64, np.float32, np.int8, np.uint8
SHAPES = (1, 1), (70_001, 3), (257, 1_100)  # the last two take several parts


def sample(shape, dtype):
    X = np.random.default_rng(0).integers(-100, 100, shape)
    return (np.abs(X) if dtype == np.uint8 else X).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_moments_are_numpy_s_and_the_same_to_the_bit_for_any_type_and_threads(shape, dtype):
    X = sample(shape, dtype)
    exact, found = X.astype(np.float64), column_moments(X, 3)
    expected = exact.mean(axis=0), exact.var(axis=0), (X != 0).mean(axis=0)
    np.testing.assert_allclose(found, expected, atol=1e-10)
    np.testing.assert_array_equal(found, column_moments(exact, 1))
    np.testing.assert_array_equal(column_moments(exact / 7, 3), column_moments(exact / 7, 1))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_copies_and_weight_vectors_are_numpy_s(shape, dtype):
    X, rng = sample(shape, dtype), np.random.default_rng(1)
    rows, coef = rng.integers(len(X), size=len(X) + 5), rng.integers(-2, 3, len(X) + 5) / 4
    np.testing.assert_array_equal(float64_rows(X, rows, 3), X[rows].astype(float), strict=True)
    assert float64_rows(X, rows[:0], 3).shape == (0, shape[1])
    found = weight_vectors(X, np.array([0, 2, len(rows)]), rows, coef)
    np.testing.assert_array_equal(found, [coef[:2] @ X[rows[:2]], coef[2:] @ X[rows[2:]]])


@pytest.mark.parametrize("form", [np.float64, np.float32, np.int8, sp.csr_array])
@pytest.mark.parametrize("n_known", [1, 2, 3, 200])
@pytest.mark.parametrize("hints", ["none", "right", "wrong"])
def test_rows_are_found_in_their_places_and_new_ones_are_not(form, n_known, hints):
    X, order = sample((257, 1_100), np.float64), np.random.default_rng(1).permutation(257)
    known = HashedRows.of((form if form is sp.csr_array else np.asarray)(X[:n_known]))
    expected, successors = np.where(order < n_known, order, -1), np.full(n_known + 1, -1)
    if hints != "none":
        successors[expected[:-1]] = expected[1:] if hints == "right" else 0
    keys, places = recognise(form(X[order]), 3, known, Index.of(known.fingerprints), successors)
    np.testing.assert_array_equal(places, expected)
    np.testing.assert_array_equal(keys, recognise(form(X[order]))[0])


@pytest.mark.parametrize("form", [np.float64, np.float32, sp.csr_array])
def test_an_equal_fingerprint_is_not_enough(form):
    X = sample((9, 21), np.float64)
    known = X + np.outer(np.arange(9) % 2, np.arange(21) == 20) / 2
    known = sp.csr_array(known) if form is sp.csr_array else known
    keys, successors = recognise(form(X))[0], np.roll(np.arange(9), -1)
    _, places = recognise(form(X), 1, (known, keys), Index.of(keys), successors)
    np.testing.assert_array_equal(places, [0, -1, 2, -1, 4, -1, 6, -1, 8])
