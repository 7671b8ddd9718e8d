from collections.abc import Callable

class WorkMeter:
    spent: float
    def __init__(self, checkpoint: Callable[[], object]) -> None: ...
