"""Fitted models to and from scikit-learn's, whose private attributes only this file knows."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from fastsvm._linear.classifier import LinearSVC
from fastsvm._linear.regressor import LinearSVR
from fastsvm._svm.base import KernelSVM
from fastsvm._svm.classifiers import SVC, NuSVC
from fastsvm._svm.one_class import OneClassSVM
from fastsvm._svm.one_vs_one import class_pairs
from fastsvm._svm.regressors import SVR, NuSVR
from fastsvm._typing import Matrix

TWINS = {
    ours: getattr(svm, ours.__name__)
    for ours in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}

# Attributes that mean the same on both sides, wherever a model has them.
COMMON = "n_features_in_", "feature_names_in_", "classes_", "intercept_", "n_iter_"
KERNEL_COMMON = (
    "class_weight_",
    "support_",
    "support_vectors_",
    "dual_coef_",
    "shape_fit_",
    "fit_status_",
)

CERTAIN = 50.0  # a logit that scikit-learn rounds to its largest probability


def from_sklearn(model: Any) -> Any:
    """Build the fastsvm estimator that predicts as a fitted ``sklearn.svm`` one does.

    Parameters
    ----------
    model : estimator
        A fitted SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR of scikit-learn.

    Returns
    -------
    converted : estimator
        The class of the same name. Its `kkt_violation_` is NaN, because nothing was measured.

    Examples
    --------
    >>> import fastsvm, sklearn.svm
    >>> fastsvm.from_sklearn(sklearn.svm.SVC().fit([[0], [1]], [0, 1])).predict([[0.9]])
    array([1])
    """
    twins = [ours for ours, theirs in TWINS.items() if isinstance(model, theirs)]
    if not twins:
        raise TypeError(f"from_sklearn takes an estimator of sklearn.svm, not {type(model)}.")
    check_is_fitted(model)
    ours = _copy_into(twins[0](), model)
    if not isinstance(ours, KernelSVM):
        return ours
    # After a sparse fit, scikit-learn leaves the count of a model without classes uninitialised.
    counts = model.n_support_ if is_classifier(ours) else [len(model.support_)]
    ours.n_support_, ours.gamma_ = np.array(counts, np.int32), float(model._gamma)
    ours.kkt_violation_ = np.nan
    ours._training_samples = model._BaseLibSVM__Xfit if callable(model.kernel) else None
    if not len(ours.support_):
        ours.dual_coef_ = np.zeros((1, 0))
    if is_classifier(ours):
        if len(ours.n_support_) != len(ours.classes_):
            raise ValueError(
                "This model was fitted with a class of zero weight, which scikit-learn loses track "
                "of. Fit it again with fastsvm."
            )
        ours.probA_, ours.probB_ = model._probA.copy(), model._probB.copy()
        ours._has_weight = np.ones(len(ours.classes_), bool)
    ours._coef = None
    if model.kernel == "linear":
        ours._coef = (
            model.coef_.copy() if len(ours.support_) else np.zeros((1, ours.n_features_in_))
        )
    return ours


def to_sklearn(model: Any) -> Any:
    check_is_fitted(model)
    twin = next(theirs for ours, theirs in TWINS.items() if isinstance(model, ours))
    theirs = _copy_into(twin(), model)
    if not isinstance(model, KernelSVM):
        return theirs
    if reason := _obstacle(model):
        raise ValueError(f"scikit-learn cannot express this model: {reason}.")
    theirs._gamma, theirs._sparse = model.gamma_, sp.issparse(model.support_vectors_)
    theirs.support_ = model.support_.astype(np.int32)
    theirs._n_support = np.resize(model.n_support_, max(len(model.n_support_), 2)).astype(np.int32)
    theirs.dual_coef_ = model._dense_dual_coef().copy()
    if theirs._sparse:
        theirs.support_vectors_ = _with_short_indices(theirs.support_vectors_)
        theirs.dual_coef_ = _with_every_entry(theirs.dual_coef_, type(theirs.support_vectors_))
    sign = -1 if is_classifier(model) and len(model.classes_) == 2 else 1
    theirs._dual_coef_, theirs._intercept_ = sign * theirs.dual_coef_, sign * theirs.intercept_
    theirs._probA, theirs._probB = np.zeros((2, 0))
    if len(getattr(model, "probA_", ())):
        firsts, seconds = (model._has_weight[side] for side in class_pairs(len(model.classes_)))
        theirs._probA = model.probA_.copy()
        theirs._probB = model.probB_ + CERTAIN * (1.0 * seconds - firsts)
    theirs._effective_probability = bool(len(theirs._probA))
    if callable(model.kernel):
        theirs._BaseLibSVM__Xfit = model._training_samples
    if isinstance(model, OneClassSVM):
        theirs.offset_ = model.offset_
    return theirs


def _copy_into(target: Any, source: Any) -> Any:
    given = source.get_params(deep=False)
    params = {name: given[name] for name in target.get_params(deep=False).keys() & given.keys()}
    if params.get("probability") in (False, "deprecated"):
        del params["probability"]  # each side has its own default for "no"
    target.set_params(**params)
    for name in (*COMMON, *(KERNEL_COMMON if "kernel" in params else ["coef_"])):
        if hasattr(source, name):
            setattr(target, name, deepcopy(getattr(source, name)))
    return target


def _obstacle(model: KernelSVM) -> str | None:
    if model.kernel == "laplacian":
        return "it has no laplacian kernel"
    if getattr(model, "probability", None) == "consistent":
        return 'it has no probability="consistent". Set probability=True to predict by votes'
    if model.kernel == "linear" and len(model.support_):
        terms = model._dense_dual_coef() * row_norms(model.support_vectors_, squared=True)
        if np.finfo(np.float64).eps * np.linalg.norm(terms, axis=1).max() > model.tol:
            return "it predicts by the dual sum, which cancels too much here. Scale X and refit"
    return None


def _with_short_indices(matrix: Matrix) -> Matrix:
    if max(matrix.nnz, *matrix.shape) > np.iinfo(np.int32).max:
        raise ValueError("scikit-learn cannot express this model: it has only 32-bit indices.")
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def _with_every_entry(array: Matrix, container: type) -> Matrix:
    """Zeros are stored too, because scikit-learn reads the stored entries as a dense array."""
    matrix = container(np.ones_like(array))
    matrix.data = array.ravel()
    return matrix
