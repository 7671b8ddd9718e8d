"""What the estimators with a single machine share."""

import numpy as np
import scipy.sparse as sp

from fastsvm._kernels.gram import Gram
from fastsvm._solver.problems import Problems, Solutions
from fastsvm._svm.base import Fitted, KernelSVM
from fastsvm._svm.training import Outcome
from fastsvm._typing import Floats


class SingleMachine(KernelSVM):
    def _intercept(self, gram: Gram, problem: Problems, solution: Solutions) -> Floats:
        return np.asarray(solution.multipliers[:, : len(problem.sides(0))].mean(axis=1))

    def _solve(self, gram: Gram, problem: Problems, n_rows: int) -> tuple[Fitted, Outcome]:
        earlier = self._earlier_coef(1, n_rows)
        start = None if earlier is None else earlier[0, problem.rows]
        with self._training(gram, 1) as training:
            solution = training.solve(problem, start)
        self.n_iter_ = int(solution.progress["n_steps"][0])
        coef = np.bincount(problem.rows, solution.coef, n_rows).astype(np.float64)
        support = np.flatnonzero(coef)
        intercept = self._intercept(gram, problem, solution)
        vector = None
        if gram.features is not None:
            vector = training.weights(problem, solution, sp.csr_array([[1.0]]))
        fitted = Fitted(coef[None], support, np.array([len(support)]), intercept, vector)
        return fitted, training.outcome
