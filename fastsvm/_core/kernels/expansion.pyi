from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

def expand(
    kernel: Kernel,
    sources: Indices,
    coef: Floats,
    run_ends: Indices,
    outputs: Indices,
    targets: Indices,
    sums: Floats,
    n_threads: int,
    float32: bool = ...,
) -> None: ...
