"""What SVC and NuSVC share: classes, one machine per pair of them, votes and probabilities."""

from abc import abstractmethod
from math import comb
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from fastsvm._core.platt import fit_sigmoids
from fastsvm._kernels.gram import Gram
from fastsvm._probability_advice import AdviceIfMissing
from fastsvm._sklearn_private import Hidden, StrOptions
from fastsvm._solver.folds import request_folds
from fastsvm._solver.formulations import Pairs
from fastsvm._solver.problems import Folds, Problems, Solutions
from fastsvm._svm import one_vs_one
from fastsvm._svm.base import Fitted, KernelSVM
from fastsvm._svm.decisions import Machines
from fastsvm._svm.probability import N_FOLDS, assign_folds, couple
from fastsvm._svm.training import Outcome
from fastsvm._typing import Array, Data, Floats, Indices
from fastsvm._validation import class_weights, encode_labels


def _wants_probabilities(estimator: "KernelClassifier") -> bool:
    # "deprecated" is scikit-learn's default, and arrives with parameters copied from its models.
    return estimator.probability not in (False, "deprecated")


def _offers_probabilities(estimator: "KernelClassifier") -> bool:
    if not _wants_probabilities(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _needs_probability(method: Any) -> AdviceIfMissing:
    advice = "To get probabilities, fit with probability=True."
    return AdviceIfMissing(advice, available_if(_offers_probabilities)(method))


class KernelClassifier(ClassifierMixin, KernelSVM):
    _parameter_constraints: dict[str, list[Any]] = {
        **KernelSVM._parameter_constraints,
        "probability": ["boolean", StrOptions({"consistent"}), Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    _tie_order: Indices | None = None  # of the classes in the LIBSVM file that the model came from

    @abstractmethod
    def _pose(self, pairs: Pairs, weights: Floats) -> Problems: ...

    @abstractmethod
    def _intercepts_and_margins(self, multipliers: Floats) -> tuple[Floats, Floats]:
        """Given the sides' multipliers on the last axis. A machine is divided by its margin."""

    def _as_solved(self, coef: Floats, problems: Problems) -> Floats:
        """Undo the division by the margins."""
        return coef

    def _check_margins(self, multipliers: Floats, violations: Floats) -> None:
        """Warn of an optimum that is no use."""

    def _train(self, gram: Gram, y: Array, weights: Floats) -> tuple[Fitted, Outcome]:
        self.classes_, labels = encode_labels(y)
        n_classes = len(self.classes_)
        self.class_weight_ = self._class_weights(labels)
        caps = weights * np.maximum(self.class_weight_, 0)[labels]
        members = np.flatnonzero(caps)
        members = members[np.argsort(labels[members], kind="stable")]
        counts = np.bincount(labels[members], minlength=n_classes)
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class."
            )
        self._has_weight = counts > 0
        self.__dict__.pop("_tie_order", None)

        # A pair with a weightless class is not solved: it always votes for the other one.
        firsts, seconds = one_vs_one.class_pairs(n_classes)
        intercept = 1.0 * self._has_weight[firsts] - self._has_weight[seconds]
        self.n_iter_ = np.zeros(len(firsts), np.int64)
        self.probA_, self.probB_ = np.zeros((2, len(firsts) * _wants_probabilities(self)))
        row_folds = None
        if _wants_probabilities(self):
            row_folds = np.zeros(len(y), np.intp)
            row_folds[members] = assign_folds(
                labels[members], check_random_state(self.random_state)
            )
        # scikit-learn counts a pair's first class as positive, unless there is only one pair.
        sign = -1 if n_classes == 2 else 1
        coef, earlier = np.zeros((n_classes - 1, len(y))), self._earlier_coef(n_classes - 1, len(y))
        linear_weights = []
        n_solved = comb(np.count_nonzero(counts), 2)
        with self._training(gram, n_solved) as training:
            for machines, pairs, slots in one_vs_one.batches(members, counts):
                problems, folds = self._pose(pairs, caps), None
                if row_folds is not None:
                    folds = request_folds(pairs, caps, row_folds, N_FOLDS, self.tol)
                start = None
                if earlier is not None:
                    start = self._as_solved(sign * earlier[slots, pairs.rows], problems)
                solutions = training.solve(problems, start, folds)
                intercepts, margins = self._intercepts_and_margins(solutions.multipliers)
                self._check_margins(solutions.multipliers, solutions.progress["violation"])
                intercept[machines] = sign * intercepts / margins
                coef[slots, pairs.rows] = solutions.coef / np.repeat(sign * margins, problems.sizes)
                self.n_iter_[machines] = solutions.progress["n_steps"]
                if gram.features is not None:
                    entries = sign / margins, (machines, np.arange(len(machines)))
                    placement = sp.csr_array(entries, shape=(len(firsts), len(machines)))
                    linear_weights.append(training.weights(problems, solutions, placement))
                if folds is not None:
                    sigmoids = self._calibrate(pairs, problems, solutions, folds, weights)
                    self.probA_[machines], self.probB_[machines] = sigmoids
        support = members[np.any(coef, axis=0)[members]]
        n_support = np.bincount(labels[support], minlength=n_classes)
        weight_vectors = sum(linear_weights[1:], linear_weights[0]) if linear_weights else None
        return Fitted(coef, support, n_support, intercept, weight_vectors), training.outcome

    def _class_weights(self, labels: Indices) -> Floats:
        if self.class_weight == "balanced":
            return np.asarray(len(labels) / (len(self.classes_) * np.bincount(labels)))
        return class_weights(self.class_weight, self.classes_)

    def _calibrate(
        self, pairs: Pairs, problems: Problems, solutions: Solutions, folds: Folds, weights: Floats
    ) -> Floats:
        # A row that is never held out takes its decision from the whole solution, as fold -1.
        multipliers = np.concatenate([folds.multipliers, solutions.multipliers[:, None]], axis=1)
        sums = np.where(folds.numbers < 0, problems.linear - solutions.gradient, folds.held_out)
        intercepts, margins = self._intercepts_and_margins(multipliers)
        place = np.repeat(np.arange(len(problems)), problems.sizes), folds.numbers
        decisions = (sums + intercepts[place]) / margins[place]
        # Platt's targets count rows, so the weights' unit must not matter.
        counts = weights[pairs.rows] / weights[weights > 0].mean()
        return fit_sigmoids(pairs.starts, decisions, pairs.signs * counts)

    def _machines(self, weights: Floats) -> Machines:
        n_classes = len(self.classes_)
        run_ends = np.cumsum(self.n_support_, dtype=np.intp)
        count = n_classes * (n_classes - 1) // 2
        return Machines(weights, run_ends, one_vs_one.machine_numbers(n_classes), count)

    def decision_function(self, X: Data) -> Floats:
        """Evaluate the machines.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the kernel between these rows and the training rows.

        Returns
        -------
        decisions : ndarray
            For two classes, of shape (n_samples,), and positive for ``classes_[1]``. Otherwise
            with a column per class, or per pair of classes if ``decision_function_shape="ovo"``.
        """

        def finish(decisions: Floats) -> Floats:
            if len(self.classes_) == 2:
                return decisions.ravel()
            if self.decision_function_shape == "ovo":
                return np.ascontiguousarray(decisions.T)
            return one_vs_one.class_scores(decisions, len(self.classes_))

        return self._decide(X, finish)

    def predict(self, X: Data) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the kernel between these rows and the training rows.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The class with the most votes or, with ``probability="consistent"``, the likeliest.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

        def finish(decisions: Floats) -> Array:
            if self.probability == "consistent":
                positions = self._probabilities(decisions).argmax(axis=1)
            elif self._tie_order is not None and not self.break_ties:
                oriented = -decisions if len(self.classes_) == 2 else decisions
                positions = one_vs_one.winners_in_order(oriented, self._tie_order)
            elif len(self.classes_) == 2:
                positions = decisions[0] >= 0
            elif self.break_ties:
                positions = one_vs_one.class_scores(decisions, len(self.classes_)).argmax(axis=1)
            else:
                positions = one_vs_one.winners(decisions, len(self.classes_))
            return np.asarray(self.classes_.take(positions))

        return self._decide(X, finish)

    @_needs_probability
    def predict_proba(self, X: Data) -> Floats:
        """Estimate each class's probability. The model must be fitted with `probability` set.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            For ``kernel="precomputed"``, the kernel between these rows and the training rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._decide(X, self._probabilities)

    @_needs_probability
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`, which is -inf for a class without weight."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def _probabilities(self, decisions: Floats) -> Floats:
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        # The sigmoids are in the solver's signs, as in scikit-learn.
        oriented = -decisions if len(self.classes_) == 2 else decisions
        return couple(oriented, self.probA_, self.probB_, self._has_weight)
