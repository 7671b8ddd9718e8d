from fastsvm._typing import Array, Floats, Matrix

class Points:
    def __init__(
        self, dense: Array, centre: Floats, rare: Matrix | None, terms: Floats
    ) -> None: ...
