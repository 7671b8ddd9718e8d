from fastsvm._typing import Array, Floats, Matrix

class Points:
    def __init__(
        self,
        dense: Array,
        centres: Floats,
        rare: Matrix | None,
        terms: Floats,
        rare_norms: Floats | None = None,
    ) -> None: ...
