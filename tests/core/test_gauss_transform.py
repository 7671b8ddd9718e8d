"""The Gauss transform's sums and error bounds, against direct sums in extended precision."""

import tracemalloc

import numpy as np
import pytest
from guarantee.few_columns import HAZARDS, untidy_rows
from guarantee.kernel_oracle import needs_extended_precision

from fastsvm._kernels.formulas import FORMULAS
from fastsvm._kernels.gram import formula_gram

pytestmark = needs_extended_precision

# By columns: enough rows that a grid is the cheapest way for the finest window listed.
N_ROWS = {1: 5_000, 2: 5_000, 3: 20_000, 4: 60_000}
WINDOWS = {1: (16, 24, 32), 2: (16, 24, 32), 3: (16, 24), 4: (16,)}
# Per unit of the coefficients: what docs/proof.md gives for four columns, and then rounding.
LARGEST_BOUND = {16: 4e-7, 24: 5e-11, 32: 4e-12}
N_CHECKED = 8


def transform(X, gamma, coef, window, n_threads=1):
    """The sums over all rows and their bounds, for all rows."""
    rows, (sums, bounds) = np.arange(len(X)), np.zeros((2, len(X)))
    gram = formula_gram(FORMULAS["rbf"](gamma, 0, 0), X)
    sources = np.flatnonzero(coef)
    gram.transform.expand(sources, coef[sources], rows, sums, n_threads, window, bounds)
    return sums, bounds


def exact_sums(X, gamma, coef, rows):
    X = X.astype(np.longdouble)
    exponents = [gamma * np.square(X - X[i]).sum(axis=1) for i in rows]
    return np.array([np.exp(-np.minimum(t, 100)) @ coef for t in exponents])


def check(X, gamma, window):
    """Returns the largest error per unit of the coefficients."""
    rng = np.random.default_rng(0)
    coef = rng.lognormal(size=len(X)) * rng.choice([-1, 1, 1], len(X))
    sums, bounds = transform(X, gamma, coef, window)
    rows = [*rng.integers(len(X), size=N_CHECKED), *X.argmin(axis=0), *X.argmax(axis=0)]
    errors = np.abs(sums[rows] - exact_sums(X, gamma, coef, rows))
    assert np.all(errors <= bounds[rows] + np.spacing(np.abs(sums[rows])))
    assert bounds.max() <= LARGEST_BOUND[window] * np.abs(coef).sum()
    return errors.max() / np.abs(coef).sum()


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("width", "window"), [(d, w) for d in (1, 2, 3) for w in WINDOWS[d]])
def test_each_grid_keeps_its_bound(width, window):
    error = check(untidy_rows("none", N_ROWS[width], width), 0.5, window)
    assert window == 32 or error > 1e-15  # or the sums came from tiles, and no grid was tested


def test_four_columns_keep_their_bound():
    assert check(untidy_rows("none", N_ROWS[4], 4), 0.1, 16) > 1e-15


@pytest.mark.parametrize("hazard", HAZARDS)
@pytest.mark.parametrize(("width", "gamma"), [(1, 1e4), (2, 1), (2, 30), (2, 3e3), (4, 100)])
def test_untidy_rows_keep_the_bound(hazard, width, gamma):
    check(untidy_rows(hazard, 5_000, width), gamma, 32)


@pytest.mark.parametrize("window", WINDOWS[1])
def test_the_bound_holds_for_equal_sources_at_every_distance(window):
    """No errors cancel, so a bound that is a few times too small would show."""
    X = np.concatenate([np.zeros(2_000), np.linspace(-9, 9.3, 4_000)])[:, None]
    sums, bounds = transform(X, 1.0, 1.0 * (X[:, 0] == 0), window)
    errors = np.abs(sums - 2_000 * np.exp(-np.square(X[:, 0].astype(np.longdouble))))
    assert np.all(errors <= bounds)
    assert window > 16 or (errors / bounds).max() > 0.3


@pytest.mark.parametrize(("width", "gamma"), [(2, 1), (2, 3e3), (3, 0.5), (4, 0.1)])
def test_threads_change_no_bit(width, gamma):
    X = untidy_rows("outliers", min(N_ROWS[width], 30_000), width)
    coef = np.random.default_rng(0).normal(size=len(X))
    alone, together = (transform(X, gamma, coef, 16, n_threads) for n_threads in (1, 3))
    assert np.array_equal(alone, together)


@pytest.mark.parametrize("width", [2, 3])
def test_heavy_tails_take_no_memory_per_cut(width):
    X = np.random.default_rng(0).pareto(0.5, (30_000, width))
    gauss = formula_gram(FORMULAS["rbf"](0.5, 0, 0), X).transform
    rows, coef, sums = np.arange(len(X)), np.ones(len(X)), np.zeros(len(X))
    tracemalloc.start()
    gauss.expand(rows, coef, rows, sums, 1, 16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(X) + 2**24 + 2**23  # the rows, one grid, and an arena's spare block
