from collections.abc import Callable

from fastsvm._kernels.gram import Gram
from fastsvm._solver.problems import Folds, Problems, Run, Settings, Solutions

def solve(
    gram: Gram,
    problems: Problems,
    solutions: Solutions,
    folds: Folds | None,
    settings: Settings,
    run: Run,
    report: Callable[[], object] | None,
) -> None: ...
