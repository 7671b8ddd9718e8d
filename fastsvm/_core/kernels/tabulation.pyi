from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

def tabulate(kernel: Kernel, sources: Indices, targets: Indices, n_threads: int) -> Floats: ...
