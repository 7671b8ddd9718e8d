from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Indices

class MetricKernel(Kernel):
    def __init__(
        self, triangle: object, sources: Indices, targets: Indices, formula: object, cost: float
    ) -> None: ...
