from fastsvm._core.kernels.bounded_sums import BoundedSums
from fastsvm._typing import Floats, Indices, Matrix

class LinearSums(BoundedSums):
    def __init__(self, X: Matrix, origin: Floats | None = None) -> None: ...

def weight_vectors(
    X: Matrix, starts: Indices, rows: Indices, coef: Floats, n_threads: int = 1
) -> Matrix: ...
