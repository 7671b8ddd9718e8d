from fastsvm._kernels.formulas import Formula
from fastsvm._typing import Array, Floats, Indices, Matrix

def dense_metrics(formula: Formula, vectors: Floats, X: Floats) -> Floats: ...
def sparse_metrics(formula: Formula, vectors: Matrix, X: Matrix) -> Floats | None: ...
def machine_sums(
    formula: Formula,
    metrics: Floats,
    dual_coef: Floats,
    n_support: Array,
    machines: Indices,
    n_machines: int,
) -> Floats: ...
