from fastsvm._typing import Array, Floats, Indices

def dual_sweep(
    data: Floats,
    indices: Array,
    indptr: Array,
    order: Indices,
    low: Floats,
    high: Floats,
    bound: Floats,
    norms: Floats,
    curvature: Floats,
    coef: Floats,
    weights: Floats,
) -> float: ...
def crammer_singer_sweep(
    data: Floats,
    indices: Array,
    indptr: Array,
    order: Indices,
    labels: Indices,
    cost: Floats,
    norms: Floats,
    coef: Floats,
    weights: Floats,
    scratch: Floats,
) -> float: ...
def lasso_sweep(
    data: Floats,
    indices: Array,
    indptr: Array,
    order: Indices,
    gradient: Floats,
    curvature: Floats,
    weights: Floats,
    image: Floats,
) -> float: ...
