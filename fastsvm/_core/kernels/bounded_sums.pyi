from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats

class BoundedSums: ...

class TiledSums(BoundedSums):
    def __init__(self, kernel: Kernel, error_factors: Floats) -> None: ...
