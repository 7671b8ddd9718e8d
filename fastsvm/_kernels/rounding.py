"""Worst-case bounds on kernel values and on their rounding errors. docs/proof.md derives them."""

from typing import NamedTuple, Self

import numpy as np

from fastsvm._kernels.formulas import LOG2_E, Formula
from fastsvm._kernels.layout import Layout, Norms
from fastsvm._kernels.metrics import DECAY_ROUNDINGS, ROUNDOFF, SHAPES, SMALLEST
from fastsvm._typing import Floats


class ValueBounds(NamedTuple):
    """A number per row, such that those of rows i and j multiply to a bound for K[i, j]."""

    lengths: Floats  # for its absolute value
    error_factors: Floats  # for its error: a row for float32 and a row for float64

    @classmethod
    def unknown(cls, n_rows: int) -> Self:
        """No bounds at all, which makes the certificate recompute every row."""
        return cls(np.full(n_rows, np.inf), np.zeros((2, n_rows)))

    @classmethod
    def of_stored(cls, lengths: Floats, errors: Floats) -> Self:
        """For float64 values with these errors, which the solver may round to float32."""
        rounded = errors + ROUNDOFF[0] * (np.square(lengths) + SMALLEST[0])
        return cls(lengths, np.sqrt([rounded, errors]))

    def held_in_float32(self) -> Self:
        """For values whose rounding to float32 is there in either precision."""
        return self._replace(error_factors=self.error_factors[[0, 0]])


def radial_bounds(formula: Formula, layout: Layout) -> ValueBounds:
    if formula.shape != "decay":
        raise NotImplementedError(f"No error bound is known for {formula}.")
    return decay_bounds(exponent_errors(formula, layout, layout.norms))


def decay_bounds(sigma: Floats) -> ValueBounds:
    """Given what `exponent_errors` returns."""
    errors = np.where(sigma < 0.5, sigma / (1 - sigma), 1) + DECAY_ROUNDINGS * ROUNDOFF
    return ValueBounds(np.ones(sigma.shape[1]), np.sqrt(errors))


def exponent_errors(formula: Formula, layout: Layout, norms: Norms) -> Floats:
    """Per precision and row, a sigma such that the t of exp(-t) is off by sigma (1 + t) at most."""
    gamma, d, (dense, rare) = -formula.scale / LOG2_E, layout.n_roundings, norms
    sigma = np.zeros((2, len(dense)))
    sigma += gamma * layout.n_terms * SMALLEST  # underflow
    if layout.is_expanded or layout.has_rare_columns or rare.any():
        cancelled = gamma * (dense + rare if layout.is_expanded else rare)
        growth = 5 if layout.guards_cancellation else 4 * cancelled + 1
        sigma += (d + 20) * (ROUNDOFF + ROUNDOFF[1]) / 2 * growth
    if not layout.is_expanded:
        sigma += (d + 6) * ROUNDOFF
        sigma[0] += 3 * ROUNDOFF[0] * (layout.offsets(norms) + 1)  # coordinates are rounded first
    return sigma


def overlap_bounds(formula: Formula, layout: Layout) -> ValueBounds:
    return bounds_from_norms(formula, layout.norms.total, layout.n_roundings)


def bounds_from_norms(formula: Formula, norms: Floats, n_terms: int | Floats) -> ValueBounds:
    """For a function of t = scale * overlap + offset, which the rows' norms bound by `sizes`."""
    norms = norms + SMALLEST
    sizes = formula.scale * norms + abs(formula.offset) + SMALLEST
    if (bounds := SHAPES[formula.shape].bounds) is None:
        raise NotImplementedError(f"No error bound is known for {formula}.")
    return ValueBounds(*bounds(sizes, (n_terms + 7) * ROUNDOFF, formula.degree))
