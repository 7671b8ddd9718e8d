from fastsvm._typing import Array, Indices, Matrix

def recognise(
    X: Matrix,
    n_threads: int = 1,
    known: tuple[Matrix, Array] | None = None,
    index: tuple[Array, Indices] | None = None,
    successors: Indices | None = None,
) -> tuple[Array, Indices]: ...
