from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.linear.linear_method import LinearMethod
from fastsvm._core.linear.linear_problem import LinearProblem

class ProximalNewton(LinearMethod):
    def __init__(
        self, problem: LinearProblem, transposed: DesignMatrix, max_order: int, seed: int
    ) -> None: ...
