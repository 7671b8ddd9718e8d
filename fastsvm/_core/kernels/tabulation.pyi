from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Array, Floats, Indices

def tabulate(kernel: Kernel, sources: Indices, targets: Indices, n_threads: int) -> Floats: ...
def tabulate_transposed(
    kernel: Kernel, sources: Indices, targets: Indices, n_threads: int
) -> Floats: ...
def fill_lower(
    kernel: Kernel, addresses: Array, rows: range, columns: range, n_threads: int
) -> None: ...
def extend_table(
    kernel: Kernel,
    rows: Indices,
    table: Floats,
    n_known: int,
    n_threads: int,
    run_ends: Indices | None = None,
) -> None: ...
