"""Trains a classifier: one machine per pair of classes."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsvm._dual.folds import request_folds
from fastsvm._dual.problems import Problems
from fastsvm._model.one_vs_one import class_pairs
from fastsvm._training.batch_solver import BatchSolver, Trained
from fastsvm._training.calibration import N_FOLDS, assign_folds, calibrate
from fastsvm._training.class_pairs import batches
from fastsvm._training.margins import Formulation
from fastsvm._training.training_set import TrainingSet
from fastsvm._typing import Floats, Indices, Matrix

AFFORDABLE_WEIGHTS = 1 << 18  # so many entries of `coef_` cost next to nothing


def train_classifier(
    data: TrainingSet,
    formulation: Formulation,
    labels: Indices,
    sample_weight: Floats,
    class_weight: Floats,
    random: np.random.RandomState | None,
) -> Trained:
    """`labels` count from zero. With `random` to draw the folds, the model gets probabilities."""
    n_classes, tol = len(class_weight), data.options.tol
    row_weight = sample_weight * np.maximum(class_weight, 0)[labels]
    members = np.flatnonzero(row_weight)
    members = members[np.argsort(labels[members], kind="stable")]
    counts = np.bincount(labels[members], minlength=n_classes)
    has_weight = counts > 0
    if np.count_nonzero(has_weight) < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class."
        )
    row_folds = None
    if random is not None:
        row_folds = np.zeros(data.n_rows, np.intp)
        row_folds[members] = assign_folds(labels[members], random)

    # A pair in which one class has no weight is not solved: it always votes for the other one.
    firsts, seconds = class_pairs(n_classes)
    intercept, n_iter = 1.0 * has_weight[firsts] - has_weight[seconds], np.zeros(len(firsts), int)
    sigmoids = np.zeros((2, 0 if random is None else len(firsts)))
    coef, earlier = np.zeros((n_classes - 1, data.n_rows)), data.starting_coef(n_classes - 1)
    w_parts, warning = [], None
    if _has_too_many_weights(data, len(firsts)):
        data.drop_weight_vectors(formulation.C * row_weight.max())
    with BatchSolver(data, counts) as solver:
        posed = batches(data.gram, members, counts, data.batch_variables, data.settings, coef)
        for gram, pairs, machines, coef_rows in posed:
            problems, start, folds = formulation.pose(pairs, row_weight, tol), None, None
            boosts: Floats | float = 1.0
            if data.class_boosts is not None:
                # A pair's better sampled class gets its weights back, and the other keeps in step.
                # Otherwise a rare class would be too light ever to be predicted.
                factors = data.class_boosts[[firsts[machines], seconds[machines]]].max(axis=0)
                problems, boosts = _boosted(problems, factors), factors.repeat(problems.sizes)
            if earlier is not None:
                start = formulation.undivided(earlier[coef_rows, pairs.rows], problems)
            if row_folds is not None:
                folds = request_folds(pairs, row_weight, row_folds, N_FOLDS, tol)
            solutions = solver.solve(gram, problems, start, folds)

            intercepts, margins = formulation.intercepts_and_margins(solutions.multipliers)
            intercept[machines] = intercepts / margins
            coef[coef_rows, pairs.rows] = solutions.coef / np.repeat(margins, problems.sizes)
            n_iter[machines] = solutions.progress["n_steps"]
            warning = warning or formulation.warning(solutions)
            if gram.features is not None:
                w_parts.append((machines, solver.weight_vectors(problems, solutions, margins)))
            if folds is not None:
                sigmoids[:, machines] = calibrate(
                    formulation, pairs, problems, solutions, folds, sample_weight, boosts
                )

    support = members[np.any(coef, axis=0)[members]]
    n_support = np.bincount(labels[support], minlength=n_classes)
    w = _assembled(w_parts, len(firsts)) if w_parts else None
    model = data.model(coef, support, n_support, intercept, w)
    model = model._replace(prob_a=sigmoids[0], prob_b=sigmoids[1], has_weight=has_weight)
    return Trained(model, solver.outcome, n_iter, warning)


def _boosted(problems: Problems, factors: Floats) -> Problems:
    """As if all the weights in each problem were multiplied by its factor."""
    each = factors.repeat(problems.sizes)
    lower, upper = each * problems.lower, each * problems.upper
    return replace(problems, lower=lower, upper=upper, totals=factors[:, None] * problems.totals)


def _has_too_many_weights(data: TrainingSet, n_machines: int) -> bool:
    """Whether a linear model is better off without its weight vectors, which outnumber its rows."""
    features = data.gram.features
    if features is None:
        return False
    return bool(n_machines > data.n_rows and n_machines * features.shape[1] > AFFORDABLE_WEIGHTS)


def _assembled(parts: list[tuple[Indices, Matrix]], n_machines: int) -> Matrix:
    """A row per machine, given the rows of some of them. The others' are zero."""
    if len(parts[0][0]) == n_machines:
        return parts[0][1]
    machines, blocks = np.concatenate([part[0] for part in parts]), [part[1] for part in parts]
    if sp.issparse(blocks[0]):
        empty = sp.csr_array((1, blocks[0].shape[1]))
        sources = np.full(n_machines, len(machines))
        sources[machines] = np.arange(len(machines))
        return sp.vstack([*blocks, empty], "csr")[sources]
    w = np.zeros((n_machines, blocks[0].shape[1]))
    for numbers, block in parts:
        w[numbers] = block
    return w
