from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

class BoundedSums:
    serial: bool

class TiledSums(BoundedSums):
    def __init__(self, kernel: Kernel, error_factors: Floats) -> None: ...

def add_bounded(
    gram: object,
    sources: Indices,
    coef: Floats,
    targets: Indices,
    sums: Floats,
    errors: Floats,
    n_threads: int,
) -> None: ...
