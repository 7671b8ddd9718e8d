from fastsvm._typing import Matrix

STORED_TYPES: dict[str, int]

class Rows:
    def __init__(self, X: Matrix) -> None: ...
