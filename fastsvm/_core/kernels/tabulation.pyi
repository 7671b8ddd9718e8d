from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

def tabulate(kernel: Kernel, sources: Indices, targets: Indices, n_threads: int) -> Floats: ...
def extend_table(
    kernel: Kernel,
    rows: Indices,
    table: Floats,
    n_known: int,
    n_threads: int,
    run_ends: Indices | None = None,
) -> None: ...
