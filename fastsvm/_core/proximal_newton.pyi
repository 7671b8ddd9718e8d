from fastsvm._core.design_matrix import DesignMatrix
from fastsvm._core.linear_method import LinearMethod
from fastsvm._core.linear_problem import LinearProblem

class ProximalNewton(LinearMethod):
    def __init__(
        self, problem: LinearProblem, transposed: DesignMatrix, max_order: int, seed: int
    ) -> None: ...
