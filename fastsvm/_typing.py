"""Type aliases shared by the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

Matrix: TypeAlias = Any  # validated: a NumPy array or a SciPy CSR matrix
Data: TypeAlias = Any  # as the user holds it: an array, a list, a frame, a sparse matrix
