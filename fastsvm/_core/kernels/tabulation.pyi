from fastsvm._core.kernels.kernel import Kernel
from fastsvm._typing import Floats, Indices

def tabulate(kernel: Kernel, sources: Indices, targets: Indices, n_threads: int) -> Floats: ...
def fill_rectangle(
    kernel: Kernel, table: Floats, n_rows: int, columns: range, mirrored: bool, n_threads: int
) -> None: ...
def fill_triangle(kernel: Kernel, table: Floats, rows: range, n_threads: int) -> None: ...
def extend_table(
    kernel: Kernel,
    rows: Indices,
    table: Floats,
    n_known: int,
    n_threads: int,
    run_ends: Indices | None = None,
) -> None: ...
