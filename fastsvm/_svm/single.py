"""What the estimators with a single machine share."""

from abc import abstractmethod

import numpy as np

from fastsvm._kernels.gram import Gram
from fastsvm._solver.problems import Problems
from fastsvm._svm.base import Fitted, KernelSVM
from fastsvm._svm.training import Outcome
from fastsvm._typing import Array, Floats


class SingleMachine(KernelSVM):
    @abstractmethod
    def _pose(self, y: Array, weights: Floats) -> Problems: ...

    def _train(self, gram: Gram, y: Array, weights: Floats) -> tuple[Fitted, Outcome]:
        problem, earlier = self._pose(y, weights), self._earlier_coef(1, len(weights))
        with self._training(gram, 1) as training:
            solution = training.solve(
                problem, None if earlier is None else earlier[0, problem.rows]
            )
        self.n_iter_ = int(solution.progress["n_steps"][0])
        coef = np.bincount(problem.rows, solution.coef, len(weights)).astype(np.float64)
        support = np.flatnonzero(coef)
        intercept = solution.multipliers[:, : len(problem.sides(0))].mean(axis=1)
        vector = None if gram.features is None else training.weights(problem, solution)
        return Fitted(
            coef[None], support, np.array([len(support)]), intercept, vector
        ), training.outcome
