"""The kernel among the training rows, with what the solver must know about its size and errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import assert_all_finite

from fastsvm._core import costs
from fastsvm._core.kernels.bounded_sums import BoundedSums, TiledSums
from fastsvm._core.kernels.gauss_transform import GaussTransform
from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.linear_sums import LinearSums
from fastsvm._core.kernels.survey import survey
from fastsvm._core.kernels.symmetric_sums import SymmetricSums
from fastsvm._core.operators.gauss import GaussOperator
from fastsvm._core.operators.tiles import TileOperator
from fastsvm._core.operators.triangle import TriangleOperator
from fastsvm._core.smo.decomposition import Strategy
from fastsvm._core.smo.kernel_operator import KernelOperator
from fastsvm._core.strategies.extrapolation import Extrapolation
from fastsvm._core.strategies.sweeps import Sweeps
from fastsvm._inputs.storage import n_bytes
from fastsvm._kernels.byte_layout import ByteLayout
from fastsvm._kernels.few_columns import gauss_transform, has_transform
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import Layout
from fastsvm._kernels.metrics import LARGEST_VALUE
from fastsvm._kernels.rounding import ValueBounds, overlap_bounds, radial_bounds
from fastsvm._kernels.row_caches import RowCaches
from fastsvm._kernels.table import Table, readable
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Array, Floats, Indices, Matrix

# Kernel values are float32 only if they, and what they are made of, stay this close to 1. That
# leaves room for their products with one another.
FLOAT32_RANGE = 1e12
# ... and only if no row lies this many kernel widths from the centre, which would cost its digits.
FLOAT32_OFFSET = 2e3

SLIGHT_ASYMMETRY = 1e-6  # of the largest value: about what computing in float32 leaves
ROUNDING_ASYMMETRY = 1e-14  # and what computing in float64 leaves

TABLE_ROWS = 2000  # in a table that pairs of classes share: 32 MB

# The solver plans for a cache of the default size, so that `cache_size` cannot change the model.
PLANNED_CACHE = 200 << 20
LEAST_CACHE = 800  # bytes per variable, with which the cache holds a working set's compact rows

# The rows' copies for the vector loops may take this multiple of X's size, plus so many bytes.
# That leaves the solver's other arrays room within the documented bound of twice X.
COPIES_OF_X, LEAST_PACK_BYTES = 1.5, 1 << 23


@dataclass(frozen=True)
class Gram:
    """The kernel matrix K of the training rows, which is computed only in parts.

    It makes the operator through which the solver sees K, and the strategy that suits it.
    """

    is_remote: ClassVar[bool] = False  # whether `kernel` has only a cost, and gives no values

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
    table_rows: int = TABLE_ROWS  # that a table for pairs of classes may have
    planned_cache: int = PLANNED_CACHE
    places: Indices | None = None  # of the rows in a table: the quickest order for the variables
    precise: "Callable[[], Gram] | None" = None  # makes one with smaller errors, if there is one

    def __post_init__(self) -> None:
        if not self.largest < LARGEST_VALUE:
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel overflows "
                "float64. Scale X, for example with StandardScaler, or lower gamma or degree."
            )

    @property
    def is_serial(self) -> bool:
        """Whether work on it must stay on the caller's thread."""
        return self.kernel.serial or self.bounded_sums.serial

    @property
    def is_symmetric(self) -> bool:
        """Whether a proof may take K[i, j] for K[j, i], as a table does."""
        return self.asymmetry <= ROUNDING_ASYMMETRY * self.largest

    def in_float64(self) -> "Gram":
        """The Gram to solve with in that precision."""
        return self

    def share_cache(self, cache_bytes: int, n_problems: int, size: int) -> tuple[int, int]:
        """How many problems of up to this size to solve at once, and the cache of each."""
        if self.kernel.is_costly and size**2 * np.float32().itemsize > self.planned_cache / 2:
            n_problems = min(n_problems, max(cache_bytes // (LEAST_CACHE * size), 1))
        return n_problems, cache_bytes // n_problems

    def operator(self, cache_bytes: int, pack_bytes: int) -> KernelOperator:
        kind = TileOperator if self.transform is None else GaussOperator
        return kind(self, cache_bytes, pack_bytes)

    def strategy(self) -> Strategy:
        rounds = Extrapolation(only_if_hard=self.kernel.is_costly)
        return rounds if self.transform is None else Sweeps(self.transform, rounds)

    def looked_up(self, kernel: Kernel) -> "Gram":
        """The same matrix, with the values that `kernel` reads from float64 tables."""
        factors = self.bounds.error_factors[1]
        return Gram(
            kernel,
            TiledSums(kernel, factors) if self.features is None else self.bounded_sums,
            self.diagonal,
            ValueBounds.of_stored(self.bounds.lengths, np.square(factors)),
            self.largest,
            self.fits_float32,
            self.features,
            self.asymmetry,
            precise=self.precise,
        )

    def without_features(self) -> Self:
        """A linear kernel treated as any other, so that nothing goes through a weight vector."""
        sums = TiledSums(self.kernel, self.bounds.error_factors[1])
        return replace(self, features=None, bounded_sums=sums)


@dataclass(frozen=True)
class TriangleGram(Gram):
    """Its kernel reads a symmetric table, of which only the lower triangle is stored."""

    expects_most_rows: bool = False  # whether to cache all kernel rows up front, in order
    row_caches: RowCaches | None = None  # for `kernel`, if they outlast the fit

    def operator(self, cache_bytes: int, pack_bytes: int) -> KernelOperator:
        return TriangleOperator(self, cache_bytes, pack_bytes)

    def strategy(self) -> Strategy:
        return Extrapolation(only_if_hard=True)


def formula_gram(formula: Formula, X: Matrix, origin: Floats | None = None) -> Gram:
    """`origin` is what was subtracted from X for the linear kernel, if anything."""
    is_usual = formula.shape != "identity" and in_float32_range(abs(formula.scale) ** 0.5)
    if is_usual and (layout := ByteLayout.if_suited(formula, X)):
        with np.errstate(all="ignore"):  # Gram reports an overflow
            return _byte_gram(layout, X)
    return _float_gram(formula, X, origin)


def _byte_gram(layout: ByteLayout, X: Matrix) -> Gram:
    formula, norms, bounds = layout.formula, layout.norms, layout.bounds()
    diagonal = np.ones(len(norms)) if formula.is_radial else formula.on_diagonal(norms)
    largest = 1.0 if formula.is_radial else formula.largest(norms)
    if not layout.sources.is_exact:
        gram = _float_gram(formula, X, None)
        factors = np.array([bounds.error_factors[0], gram.bounds.error_factors[1]])
        kernel = layout.kernel(layout.sources, fallback=gram.kernel)
        return replace(gram, kernel=kernel, bounds=gram.bounds._replace(error_factors=factors))
    kernel = layout.kernel(layout.sources)
    sums, fits_float32 = formula_sums(kernel, bounds), in_float32_range(largest)
    pack_bytes = LEAST_PACK_BYTES + int(COPIES_OF_X * n_bytes(X))
    pack_bytes -= 0 if X.itemsize == 1 else X.size
    return Gram(kernel, sums, diagonal, bounds, largest, fits_float32, pack_bytes=pack_bytes)


def _float_gram(formula: Formula, X: Matrix, origin: Floats | None) -> Gram:
    with np.errstate(all="ignore"):  # Gram reports an overflow
        layout, scale = Layout(formula, X), abs(formula.scale)
        norms = layout.norms.total
        largest_norm = norms.max()
        if formula.is_radial:
            diagonal, bounds = np.ones(len(norms)), radial_bounds(formula, layout)
            # A distance that overflows gives zero, which is right unless gamma is as extreme.
            is_sound = scale < np.inf and (
                largest_norm < LARGEST_VALUE or scale > 1 / LARGEST_VALUE
            )
            largest = 1.0 if is_sound else np.inf
        else:
            diagonal, bounds = formula.on_diagonal(norms), overlap_bounds(formula, layout)
            largest = formula.largest(norms)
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


def stored_gram(matrix: Array) -> Gram:
    """Prediction takes matrix[i, j] for row i and support vector j, and so does the proof.

    If that is nearly matrix[j, i], the solver takes whichever is quicker to read, and the
    difference counts as its error.
    """
    matrix, rows = readable(matrix), np.arange(len(matrix))
    largest, asymmetry = survey(matrix, threads_for(costs.STREAMED_ENTRY * matrix.size))
    if largest == np.inf:
        assert_all_finite(matrix, input_name="X")
    as_predicted = Table.of_matrix(matrix.T).kernel(rows, rows)
    quickest = Table.of_matrix(matrix if matrix.strides[1] == matrix.itemsize else matrix.T)
    is_near, ones = asymmetry <= SLIGHT_ASYMMETRY * largest, np.ones(len(rows))
    kernel = quickest.kernel(rows, rows) if is_near else as_predicted
    return Gram(
        kernel,
        TiledSums(as_predicted if asymmetry else kernel, 0 * ones),
        matrix.diagonal().astype(np.float64),
        ValueBounds.of_stored(largest**0.5 * ones, is_near * asymmetry * ones),
        largest,
        in_float32_range(largest),
        asymmetry=asymmetry,
    )


def suits_float32(formula: Formula, layout: Layout) -> bool:
    """Whether float32 has the range and the digits for the kernel among the layout's sources."""
    with np.errstate(all="ignore"):
        norms = layout.norms.total
        if formula.is_radial:
            is_usual = bool(layout.offsets(layout.norms).max() < FLOAT32_OFFSET)
        else:
            is_usual = in_float32_range(formula.largest(norms)) and not faint(formula, norms).any()
    return is_usual and in_float32_range(norms.max() ** 0.5, abs(formula.scale) ** 0.5)


def faint(formula: Formula, norms: Floats) -> Array:
    """The rows that are too small for float32. That matters only where their size cancels."""
    return (formula.shape == "ratio") & (norms > 0) & (norms < FLOAT32_RANGE**-2)


def formula_sums(kernel: Kernel, bounds: ValueBounds) -> BoundedSums:
    factors = bounds.error_factors[1]
    is_mirrored = SymmetricSums.suits(kernel, bounds.lengths, factors)
    return SymmetricSums(kernel, factors) if is_mirrored else TiledSums(kernel, factors)


def in_float32_range(*magnitudes: float) -> bool:
    return all(1 / FLOAT32_RANGE < magnitude < FLOAT32_RANGE for magnitude in magnitudes)
