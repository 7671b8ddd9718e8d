from fastsvm._core.kernels.kernel import Kernel
from fastsvm._core.kernels.points import Points
from fastsvm._kernels.formulas import Formula

FLOAT32_RUN: int

class FormulaKernel(Kernel):
    def __init__(
        self, sources: Points, targets: Points, formula: Formula, skip_zeros: bool, cost: float
    ) -> None: ...
