from fastsvm._core.kernel import Kernel
from fastsvm._core.points import Points
from fastsvm._kernels.formulas import Formula

class FormulaKernel(Kernel):
    def __init__(
        self, sources: Points, targets: Points, formula: Formula, skip_zeros: bool, cost: float
    ) -> None: ...
