from fastsvm._core.kernels.kernel import Kernel

class PairKernel(Kernel):
    def __init__(self, computed: Kernel, tables: object) -> None: ...
