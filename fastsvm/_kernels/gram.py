"""The kernel among the training rows, with what the solver must know about its size and errors."""

from dataclasses import dataclass

import numpy as np

from fastsvm._core.kernel import Kernel, StoredKernel
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.layout import Layout
from fastsvm._typing import Floats, Matrix

# Kernel values are float32 only if they, and what they are made of, stay this close to 1. That
# leaves room for their products with one another.
FLOAT32_RANGE = 1e12
# ... and only if no row's rounding error is magnified more than this.
FLOAT32_ERROR_SCALE = 2e3

# Sums of kernel values beyond this could overflow.
LARGEST_VALUE = 1e290


@dataclass(frozen=True)
class Gram:
    kernel: Kernel
    diagonal: Floats
    error_scale: Floats  # how large each row's rounding errors are, next to other rows'
    largest: float  # a bound on the values' magnitude
    fits_float32: bool
    features: Matrix | None = None  # F, if the matrix is known to be FF'
    bytes_held: int = 0  # by stored values that count against the cache

    def __post_init__(self) -> None:
        if not (self.largest < LARGEST_VALUE and np.isfinite(self.error_scale).all()):
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel overflows "
                "float64. Scale X, for example with StandardScaler, or lower gamma or degree."
            )


def formula_gram(formula: Formula, X: Matrix) -> Gram:
    with np.errstate(all="ignore"):  # Gram reports an overflow
        layout = Layout(formula, X)
        dense, rare = layout.norms
        norms, scale = dense + rare, abs(formula.scale)
        if formula.is_radial:
            diagonal, largest = np.ones(len(norms)), 1.0
            # Coordinates are rounded before a subtraction, and whole norms in an expanded square.
            exposure = scale * dense if layout.is_expanded else np.sqrt(scale * dense)
            error_scale = 1 + exposure + scale * rare
        else:
            diagonal = formula.apply(norms)
            bounds = formula._replace(offset=abs(formula.offset)).apply(norms)
            largest = float(bounds.max())
            error_scale = _error_scale(scale * norms if formula.shape == "tanh" else bounds)
    magnitudes = largest, np.sqrt(norms.max()), np.sqrt(scale)
    return Gram(
        layout.kernel(),
        diagonal,
        error_scale,
        largest,
        fits_float32=_in_float32_range(*magnitudes) and error_scale.max() < FLOAT32_ERROR_SCALE,
        features=X if formula.shape == "identity" else None,
    )


def stored_gram(matrix: Floats) -> Gram:
    diagonal, largest = matrix.diagonal().copy(), float(max(matrix.max(), -matrix.min()))
    error_scale = _error_scale(np.abs(diagonal))
    return Gram(StoredKernel(matrix), diagonal, error_scale, largest, _in_float32_range(largest))


def opaque_gram(kernel: Kernel, diagonal: Floats) -> Gram:
    """For a kernel of which nothing is known but its diagonal."""
    bounds = np.abs(diagonal)
    return Gram(kernel, diagonal, _error_scale(bounds), float(bounds.max()), fits_float32=False)


def _error_scale(bounds: Floats) -> Floats:
    """A row's values are at most its own length in feature space times the other rows'."""
    lengths = np.sqrt(bounds)
    return np.asarray(1 + lengths / (lengths.mean() or 1))


def _in_float32_range(*magnitudes: float) -> bool:
    return all(1 / FLOAT32_RANGE < magnitude < FLOAT32_RANGE for magnitude in magnitudes)
