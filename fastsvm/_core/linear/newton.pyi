from fastsvm._core.linear.linear_method import LinearMethod
from fastsvm._core.linear.linear_problem import LinearProblem

class Newton(LinearMethod):
    def __init__(self, problem: LinearProblem, max_order: int) -> None: ...
