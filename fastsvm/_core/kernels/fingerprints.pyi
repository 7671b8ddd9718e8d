from fastsvm._typing import Array, Indices, Matrix

def recognise(
    X: Matrix,
    n_threads: int = 1,
    known: Matrix | None = None,
    index: tuple[Array, Indices] | None = None,
) -> tuple[Array, Indices]: ...
