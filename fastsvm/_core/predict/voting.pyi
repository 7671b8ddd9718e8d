from fastsvm._typing import Array, Floats

def count_votes(decisions: Floats, n_classes: int, zero_favours_first: bool) -> Floats: ...
def vote_ranges(
    halves: Floats,
    intercept: Floats,
    weights: Floats,
    per_magnitude: Floats,
    per_weight: Floats,
    n_classes: int,
) -> tuple[Array, Array]: ...
def sum_decisions(decisions: Floats, n_classes: int) -> Floats: ...
