"""The kernel among the training rows, with what the solver must know about its size and errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastsvm._core.kernels.bounded_sums import BoundedSums, TiledSums
from fastsvm._core.kernels.gauss_transform import GaussTransform
from fastsvm._core.kernels.kernel import Kernel, StoredKernel
from fastsvm._core.kernels.linear_sums import LinearSums
from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.kernels.symmetric_sums import SymmetricSums
from fastsvm._inputs.storage import n_bytes
from fastsvm._kernels.few_columns import gauss_transform, has_transform
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import Layout
from fastsvm._kernels.rounding import ValueBounds, dot_product_bounds, radial_bounds, survey
from fastsvm._kernels.row_caches import RowCaches
from fastsvm._typing import Floats, Indices, Matrix

# Kernel values are float32 only if they, and what they are made of, stay this close to 1. That
# leaves room for their products with one another.
FLOAT32_RANGE = 1e12
# ... and only if no row lies this many kernel widths from the centre, which would cost its digits.
FLOAT32_OFFSET = 2e3

SLIGHT_ASYMMETRY = 1e-6  # of the largest value: about what computing in float32 leaves

# Sums of kernel values beyond this could overflow.
LARGEST_VALUE = 1e290

# The rows' copies for the vector loops may take this multiple of X's size, plus so many bytes.
# That leaves the solver's other arrays room within the documented bound of twice X.
COPIES_OF_X, LEAST_PACK_BYTES = 1.5, 1 << 23


@dataclass(frozen=True)
class Gram:
    """The kernel matrix K of the training rows, which is computed only in parts."""

    kernel: Kernel  # gives the solver its rows
    bounded_sums: BoundedSums  # gives the proof its sums
    diagonal: Floats  # K[i, i]
    bounds: ValueBounds  # for `kernel`
    largest: float  # the largest absolute value, or an estimate of it
    fits_float32: bool  # whether the solver may try that precision
    features: Matrix | None = None  # F, if the matrix is known to be FF'
    asymmetry: float = 0.0  # the largest known |K[i, j] - K[j, i]|
    bytes_held: int = 0  # by stored values that count against the cache
    pack_bytes: int = LEAST_PACK_BYTES  # allowed for the rows in the vector loops' layout
    transform: GaussTransform | None = None  # gives large sums without most of their values
    places: Indices | None = None  # of the rows in a shared table, if their order is free to choose
    expects_most_rows: bool = False  # whether to cache all kernel rows up front, in order
    row_caches: RowCaches | None = None  # for `kernel`, if they outlast the fit

    def __post_init__(self) -> None:
        if not self.largest < LARGEST_VALUE:
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel overflows "
                "float64. Scale X, for example with StandardScaler, or lower gamma or degree."
            )

    @property
    def is_tabulated(self) -> bool:
        """Whether the values come from a table that fits share."""
        return isinstance(self.kernel, MetricKernel)

    def looked_up(self, kernel: Kernel, bytes_held: int) -> Self:
        """The same Gram, with the values that `kernel` reads from a table."""
        factors = self.bounds.error_factors[1]
        return replace(
            self,
            kernel=kernel,
            bounded_sums=TiledSums(kernel, factors) if self.features is None else self.bounded_sums,
            bounds=ValueBounds.of_stored(self.bounds.lengths, np.square(factors)),
            bytes_held=bytes_held,
            transform=None,
            places=None,
            expects_most_rows=False,
            row_caches=None,
        )

    def without_features(self) -> Self:
        """A linear kernel treated as any other, so that nothing goes through a weight vector."""
        sums = TiledSums(self.kernel, self.bounds.error_factors[1])
        return replace(self, features=None, bounded_sums=sums)


def formula_gram(formula: Formula, X: Matrix, origin: Floats | None = None) -> Gram:
    """`origin` is what was subtracted from X for the linear kernel, if anything."""
    with np.errstate(all="ignore"):  # Gram reports an overflow
        layout, scale = Layout(formula, X), abs(formula.scale)
        norms = layout.norms.dense + layout.norms.rare
        largest_norm = norms.max()
        if formula.is_radial:
            diagonal, bounds = np.ones(len(norms)), radial_bounds(formula, layout)
            # A distance that overflows gives zero, which is right unless gamma is as extreme.
            is_sound = scale < np.inf and (
                largest_norm < LARGEST_VALUE or scale > 1 / LARGEST_VALUE
            )
            largest = 1.0 if is_sound else np.inf
        else:
            diagonal, bounds = formula.apply(norms), dot_product_bounds(formula, layout)
            largest = float(formula._replace(offset=abs(formula.offset)).apply(largest_norm))
            largest = largest if scale * largest_norm < np.inf else np.inf
    kernel, is_linear = layout.kernel(), formula.shape == "identity"
    transform = None
    if has_transform(formula, X, X.shape[0]):
        transform = gauss_transform(formula, X, X, kernel, bounds.error_factors[1])
    return Gram(
        kernel,
        LinearSums(X, origin) if is_linear else formula_sums(kernel, bounds),
        diagonal,
        # The linear kernel's sums are so cheap that the proof may as well recompute every row.
        bounds._replace(lengths=np.full(len(norms), np.inf)) if is_linear else bounds,
        largest,
        fits_float32=suits_float32(formula, layout),
        features=X if is_linear else None,
        pack_bytes=LEAST_PACK_BYTES + max(int(COPIES_OF_X * n_bytes(X)) - layout.bytes_copied, 0),
        transform=transform,
    )


def stored_gram(matrix: Floats) -> Gram:
    """Prediction takes matrix[i, j] for row i and support vector j, and so does the proof.

    If that is nearly matrix[j, i], which is quicker to read, the solver takes the latter, and the
    difference counts as its error.
    """
    sizes, asymmetry = survey(matrix)
    largest = float(sizes.max())
    as_predicted = StoredKernel(matrix.T if asymmetry.any() else matrix)
    is_near = asymmetry.max() <= SLIGHT_ASYMMETRY * largest
    return Gram(
        StoredKernel(matrix) if is_near else as_predicted,
        TiledSums(as_predicted, np.zeros(len(matrix))),
        matrix.diagonal().copy(),
        ValueBounds.of_stored(np.sqrt(sizes), is_near * asymmetry),
        largest,
        in_float32_range(largest),
        asymmetry=float(asymmetry.max()),
    )


def opaque_gram(kernel: Kernel, diagonal: Floats, asymmetry: float) -> Gram:
    """For a kernel of which nothing is known but its diagonal, and the asymmetry near that."""
    bounded_sums = TiledSums(kernel, np.zeros(len(diagonal)))
    bounds, largest = ValueBounds.unknown(len(diagonal)), float(np.abs(diagonal).max())
    return Gram(
        kernel, bounded_sums, diagonal, bounds, largest, fits_float32=False, asymmetry=asymmetry
    )


def suits_float32(formula: Formula, layout: Layout) -> bool:
    """Whether float32 has the range and the digits for the kernel among the layout's sources."""
    with np.errstate(all="ignore"):
        norm = (layout.norms.dense + layout.norms.rare).max()
        if formula.is_radial:
            is_usual = bool(layout.offsets(layout.norms).max() < FLOAT32_OFFSET)
        else:
            largest = formula._replace(offset=abs(formula.offset)).apply(norm)
            is_usual = in_float32_range(float(largest))
    return is_usual and in_float32_range(norm**0.5, abs(formula.scale) ** 0.5)


def formula_sums(kernel: Kernel, bounds: ValueBounds) -> BoundedSums:
    factors = bounds.error_factors[1]
    is_mirrored = SymmetricSums.suits(kernel, bounds.lengths, factors)
    return SymmetricSums(kernel, factors) if is_mirrored else TiledSums(kernel, factors)


def in_float32_range(*magnitudes: float) -> bool:
    return all(1 / FLOAT32_RANGE < magnitude < FLOAT32_RANGE for magnitude in magnitudes)
