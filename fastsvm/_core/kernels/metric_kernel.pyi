from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

class MetricKernel(Kernel):
    def __init__(
        self, metrics: Floats, rows: Indices, columns: Indices, formula: object, cost: float
    ) -> None: ...
