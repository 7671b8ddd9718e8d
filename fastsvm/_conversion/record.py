"""A fitted kernel model as a plain record, which is all that a conversion sees of it.

No other conversion code reads or sets the private attributes of fastsvm's estimators.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.extmath import row_norms

from fastsvm._typing import Array, Data, Floats, Indices, Matrix

CERTAIN = 50.0  # a logit that LIBSVM rounds to its largest probability


class KernelModel(NamedTuple):
    """What a kernel estimator predicts by, apart from its parameters and its labels.

    The signs are LIBSVM's: a positive decision favours the first class of a pair.
    """

    gamma: float
    support: Array  # the support vectors' positions among the training rows
    support_vectors: Matrix  # empty for a precomputed or callable kernel
    n_support: Array  # per class, or one count for a model without classes
    dual_coef: Floats  # dense, with a column per support vector
    intercept: Floats  # per machine
    prob_a: Floats  # each machine's sigmoid, or empty
    prob_b: Floats
    coef: Matrix = None  # each machine's weights, for the linear kernel
    training_samples: Data = None  # for a callable kernel
    tie_order: Indices | None = None  # the classes as they win tied votes, unless that is sorted


def public_sign(estimator: Any) -> int:
    """The factor between LIBSVM's signs and those of the public attributes."""
    return -1 if is_classifier(estimator) and len(estimator.classes_) == 2 else 1


def read_model(estimator: Any) -> KernelModel:
    """The model of one of fastsvm's fitted kernel estimators. It may share arrays with it."""
    estimator._checked_machines()  # LIBSVM trusts the shapes too
    sign = public_sign(estimator)
    prob_a, prob_b = np.zeros((2, 0))
    if len(getattr(estimator, "probA_", ())):
        # LIBSVM cannot leave out a class that had no weight, so it is made to lose every pair.
        firsts, seconds = estimator._has_weight[
            np.array(np.triu_indices(len(estimator.classes_), 1))
        ]
        prob_a, prob_b = estimator.probA_, estimator.probB_ + CERTAIN * (1.0 * seconds - firsts)
    return KernelModel(
        gamma=estimator.gamma_,
        support=estimator.support_,
        support_vectors=estimator.support_vectors_,
        n_support=estimator.n_support_,
        dual_coef=sign * estimator._dense_dual_coef(),
        intercept=sign * estimator.intercept_,
        prob_a=prob_a,
        prob_b=prob_b,
        coef=None if estimator._coef is None else sign * estimator._coef,
        training_samples=estimator._training_samples,
        tie_order=getattr(estimator, "_tie_order", None),
    )


def install_model(estimator: Any, model: KernelModel) -> None:
    """Make an estimator of fastsvm's predict by this model. A classifier must have `classes_`."""
    sign = public_sign(estimator)
    estimator.gamma_, estimator.kkt_violation_ = model.gamma, np.nan
    estimator.support_, estimator.n_support_ = model.support, model.n_support
    estimator.support_vectors_ = model.support_vectors
    estimator.dual_coef_, estimator.intercept_ = sign * model.dual_coef, sign * model.intercept
    if sp.issparse(model.support_vectors):
        estimator.dual_coef_ = type(model.support_vectors)(estimator.dual_coef_)
    estimator._coef = None if model.coef is None else sign * model.coef
    estimator._training_samples = model.training_samples
    if is_classifier(estimator):
        estimator.probA_, estimator.probB_ = model.prob_a, model.prob_b
        estimator._has_weight = np.ones(len(estimator.classes_), bool)
    if model.tie_order is not None:
        estimator._tie_order = model.tie_order


def libsvm_obstacle(estimator: Any) -> str | None:
    """Why LIBSVM, which is also inside scikit-learn, cannot predict as a kernel estimator does."""
    if estimator.kernel == "laplacian":
        return "it has no laplacian kernel"
    if estimator.kernel == "linear" and len(getattr(estimator, "support_", ())):
        terms = estimator._dense_dual_coef() * row_norms(estimator.support_vectors_, squared=True)
        error = np.finfo(np.float64).eps * np.linalg.norm(terms, axis=1).max()
        # A model that came from LIBSVM has no measured violation, and loses nothing by going back.
        if error > estimator.tol and not np.isnan(estimator.kkt_violation_):
            return "it predicts by the dual sum, which cancels too much here. Scale X and refit"
    return None
