"""Class probabilities from the machines' decision values.

Each machine gets a sigmoid (see src/predict/platt.pyx), fitted to cross-validated decisions. The
pairwise probabilities are then coupled by the second method of Wu, Lin and Weng, "Probability
estimates for multi-class classification by pairwise coupling", 2004.
"""

import numpy as np
from scipy.special import expit
from sklearn.exceptions import NotFittedError

from fastsvm._model.one_vs_one import class_pairs
from fastsvm._model.record import KernelModel
from fastsvm._typing import Floats, Mask

LEAST_PROBABILITY = 1e-7  # of a pair, which keeps the coupling well posed


def probabilities(model: KernelModel, decisions: Floats) -> Floats:
    """A row of class probabilities per column of decisions."""
    if not len(model.prob_a):
        raise NotFittedError(
            "predict_proba is not available when fitted with probability=False. Fit again."
        )
    has_weight = np.ones(model.n_classes, bool) if model.has_weight is None else model.has_weight
    return couple(decisions, model.prob_a, model.prob_b, has_weight)


def couple(decisions: Floats, A: Floats, B: Floats, has_weight: Mask) -> Floats:
    """A class that had no weight in training gets a probability of zero."""
    firsts, seconds = class_pairs(len(has_weight))
    used, n_classes = has_weight[firsts] & has_weight[seconds], int(has_weight.sum())
    logits = -(A[used] * decisions[used].T + B[used])
    wins, losses = (
        np.clip(expit(t), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY) for t in (logits, -logits)
    )
    coupled = np.zeros((len(logits), len(has_weight)))
    if n_classes == 2:
        coupled[:, has_weight] = np.hstack([wins, losses])
        return coupled

    # Minimise the sum over pairs of (r[j, i] p[i] - r[i, j] p[j])² = p'Qp, subject to sum(p) = 1.
    # Adding 1 to every entry of Q leaves the minimum in place, and makes the matrix regular.
    firsts, seconds = class_pairs(n_classes)
    r = np.zeros((len(logits), n_classes, n_classes))
    r[:, firsts, seconds], r[:, seconds, firsts] = wins, losses
    Q = 1 - r * r.transpose(0, 2, 1)
    Q[:, range(n_classes), range(n_classes)] += np.square(r).sum(axis=1)
    shares = np.maximum(np.linalg.solve(Q, np.ones((len(Q), n_classes, 1)))[:, :, 0], 0)
    coupled[:, has_weight] = shares / shares.sum(axis=1, keepdims=True)
    return coupled
