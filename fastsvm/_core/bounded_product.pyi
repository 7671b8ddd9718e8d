from fastsvm._core.kernel import Kernel
from fastsvm._typing import Floats

class BoundedProduct: ...

class TileProduct(BoundedProduct):
    def __init__(self, kernel: Kernel, error_factors: Floats) -> None: ...
