"""A Triangle gives back the values that it was given, to the bit, however it grew and is read."""

import numpy as np
import pytest
from core.test_rounding import computed_values

from fastsvm._core.kernels.kernel import StoredKernel
from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.simd.loops import PRECISIONS
from fastsvm._kernels.formulas import Formula
from fastsvm._sharing.triangle import BYTES_PER_VALUE, Triangle, n_values

N_ROWS = 530
HALF = np.random.default_rng(0).normal(size=(N_ROWS, N_ROWS))
MATRIX = HALF + HALF.T

# A positive number is the count of rows to fit, a negative one to predict, and 0 unfolds.
HISTORIES = [
    [530],
    [1, 2, 129, 530],
    [300, -301, -530],
    [100, -300, -500, -529, -530],
    [200, -260, -400, 400, 530],
    [200, -400, 0, -450, 500, -530],
    [300, 0, 530],
    [300, -530, 0],
]


def grown(history):
    triangle, kernel = Triangle(), StoredKernel(MATRIX)
    for step in history:
        if step:
            grow = triangle.with_sources if step > 0 else triangle.with_predicted
            triangle = grow(kernel, abs(step), 2)
        else:
            triangle = triangle.unfolded()
    return triangle


def selections(count):
    """In order, with gaps, shuffled with repeats, in two runs, and alone."""
    rng, everyone = np.random.default_rng(count), np.arange(count)
    yield from (everyone, everyone[rng.random(count) < 0.8], rng.integers(count, size=count))
    yield from (np.roll(everyone, 77), everyone[:1], everyone[-1:])


@pytest.mark.parametrize("history", HISTORIES, ids=str)
@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.usefixtures("instruction_set")
def test_any_rows_and_columns(history, dtype):
    triangle = grown(history)
    for sources in selections(triangle.n_sources):
        for targets in selections(N_ROWS):
            kernel = MetricKernel(triangle, sources, targets, Formula("dot", "identity"), 1)
            found = computed_values(kernel, len(sources), len(targets), PRECISIONS[dtype])
            np.testing.assert_array_equal(found, MATRIX[np.ix_(sources, targets)].astype(dtype))


@pytest.mark.parametrize("history", [steps for steps in HISTORIES if 0 not in steps], ids=str)
def test_it_takes_the_memory_that_was_foreseen(history):
    triangle = grown(history)
    assert triangle.nbytes == BYTES_PER_VALUE * n_values(triangle.n_sources, N_ROWS)
    assert triangle.unfolded().nbytes == BYTES_PER_VALUE * triangle.n_sources * N_ROWS
    assert triangle.unfolded().folded_share == 0 < triangle.folded_share
