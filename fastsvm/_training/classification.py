"""Trains a classifier: one machine per pair of classes."""

from math import comb

import numpy as np
import scipy.sparse as sp

from fastsvm._dual.folds import request_folds
from fastsvm._model.one_vs_one import class_pairs
from fastsvm._training.batch_solver import BatchSolver, Trained
from fastsvm._training.calibration import N_FOLDS, assign_folds, calibrate
from fastsvm._training.class_pairs import batches
from fastsvm._training.margins import Formulation
from fastsvm._training.training_set import TrainingSet
from fastsvm._typing import Floats, Indices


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
    w = doubt = None
    with BatchSolver(data, comb(np.count_nonzero(has_weight), 2)) as solver:
        for machines, pairs, slots in batches(members, counts):
            problems, start, folds = formulation.pose(pairs, row_weight, tol), None, None
            if earlier is not None:
                start = formulation.undivided(earlier[slots, pairs.rows], problems)
            if row_folds is not None:
                folds = request_folds(pairs, row_weight, row_folds, N_FOLDS, tol)
            solutions = solver.solve(problems, start, folds)

            intercepts, margins = formulation.intercepts_and_margins(solutions.multipliers)
            intercept[machines] = intercepts / margins
            coef[slots, pairs.rows] = solutions.coef / np.repeat(margins, problems.sizes)
            n_iter[machines] = solutions.progress["n_steps"]
            doubt = doubt or formulation.doubt(solutions)
            if data.gram.features is not None:
                entries = 1 / margins, (machines, np.arange(len(machines)))
                placement = sp.csr_array(entries, shape=(len(firsts), len(machines)))
                part = solver.weight_vectors(problems, solutions, placement)
                w = part if w is None else w + part
            if folds is not None:
                sigmoids[:, machines] = calibrate(
                    formulation, pairs, problems, solutions, folds, sample_weight
                )

    support = members[np.any(coef, axis=0)[members]]
    n_support = np.bincount(labels[support], minlength=n_classes)
    model = data.model(coef, support, n_support, intercept, w)
    model = model._replace(prob_a=sigmoids[0], prob_b=sigmoids[1], has_weight=has_weight)
    return Trained(model, solver.outcome, n_iter, doubt)
