from collections.abc import Callable

from fastsvm._typing import Floats, Indices

class Kernel:
    @property
    def cost(self) -> float: ...
    @property
    def serial(self) -> bool: ...

class StoredKernel(Kernel):
    def __init__(
        self, matrix: Floats, rows: Indices | None = None, columns: Indices | None = None
    ) -> None: ...

class CallbackKernel(Kernel):
    def __init__(self, block: Callable[[Indices, Indices], Floats]) -> None: ...
