"""Copies of whatever holds SVMs, with each one exchanged for its twin in the other library."""

import io
import pickle
from collections.abc import Callable
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from sklearn import model_selection

from fastsvm._estimators.base import Estimator
from fastsvm._interop.classes import FASTSVM_CLASSES
from fastsvm._model.twins import SKLEARN_CLASSES, export_twin, import_twin, twin_name
from fastsvm._tuning.tuned_svm import TunedSVM
from fastsvm.model_selection import GridSearchCV

TO_SKLEARN = {
    GridSearchCV: model_selection.GridSearchCV,
    **{ours: SKLEARN_CLASSES[name] for name, ours in FASTSVM_CLASSES.items()},
}
FROM_SKLEARN = {theirs: ours for ours, theirs in TO_SKLEARN.items()}

# What a copy shares with its original, because pickling it can fail: a lambda, a local class, or a
# search's `cv=splitter.split(X)`.
SHARED_TYPES = type, FunctionType, ModuleType, GeneratorType


def to_sklearn(model: Any) -> Any:
    """Copy an SVM, or whatever holds SVMs, with scikit-learn's classes in place of fastsvm's.

    Nothing is refitted, and the original is left alone. The copy unpickles without fastsvm, and
    suits tools that know only scikit-learn's classes, such as skl2onnx and m2cgen.

    Parameters
    ----------
    model : object
        An SVM, or a pipeline, search, wrapper, ensemble, list or dict with SVMs at any depth.
        It need not be fitted. ``SVCCV`` and ``SVRCV`` become their `best_estimator_` or, before
        a fit, a ``GridSearchCV``.

    Returns
    -------
    converted : object
        It gives the same predictions and decisions. **Its `predict_proba` can differ by up to
        about 0.005** with ``probability=True``, because scikit-learn stops early when it combines
        the pairs' probabilities, and fastsvm solves for them exactly.

    Raises
    ------
    ValueError
        If the installed scikit-learn cannot express one of the SVMs.
    TypeError
        If there is no SVM in `model`.

    Examples
    --------
    >>> import fastsvm
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> pipeline = make_pipeline(StandardScaler(), fastsvm.SVC()).fit([[0], [1]], [0, 1])
    >>> exported = fastsvm.to_sklearn(pipeline)
    >>> type(exported[-1]).__module__.startswith("sklearn"), exported.predict([[0.9]])
    (True, array([1]))
    """

    def convert(svm: Any) -> Any:
        if isinstance(svm, TunedSVM):
            return svm.to_sklearn()
        return export_twin(svm) if isinstance(svm, Estimator) else None

    return _converted_copy(model, convert, TO_SKLEARN)


def from_sklearn(model: Any) -> Any:
    """Copy an SVM, or whatever holds SVMs, with fastsvm's classes in place of scikit-learn's.

    This is the reverse of :func:`to_sklearn`, and takes the same kinds of `model`, fitted or not.
    The copy predicts alike, with probabilities as close as that function says. A fitted SVM's
    `kkt_violation_` is NaN, because nothing was measured.

    Raises
    ------
    ValueError
        If an SVM was fitted with a class of zero weight, which scikit-learn loses track of.
    TypeError
        If there is no SVM in `model`.

    Examples
    --------
    >>> import fastsvm, sklearn.svm
    >>> fastsvm.from_sklearn(sklearn.svm.SVC().fit([[0], [1]], [0, 1])).predict([[0.9]])
    array([1])
    """

    def convert(svm: Any) -> Any:
        if isinstance(svm, Estimator):
            return None
        return import_twin(svm, FASTSVM_CLASSES[str(twin_name(svm))])

    return _converted_copy(model, convert, FROM_SKLEARN)


def _converted_copy(root: Any, convert: Callable[[Any], Any], classes: dict[type, type]) -> Any:
    """A deep copy with `classes` exchanged, and each SVM for which `convert` has a result.

    Pickling reaches every part of any container, and keeps shared parts shared. The replacements
    bypass the pickle, as do the `SHARED_TYPES`.
    """
    svm_classes = *SKLEARN_CLASSES.values(), TunedSVM
    originals: dict[int, Any] = {}  # kept alive, so that no id is used twice
    replacements: dict[int, Any] = {}

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if id(part) not in originals:
                if isinstance(part, SHARED_TYPES):
                    replacements[id(part)] = classes.get(part, part)  # type: ignore[arg-type]
                elif issubclass(type(part), svm_classes):
                    replacements[id(part)] = convert(part)
                else:
                    return None
                originals[id(part)] = part
            return None if replacements[id(part)] is None else id(part)

        def reducer_override(self, part: Any) -> Any:
            if type(part) not in classes:
                return NotImplemented
            # A search, whose attributes suit both classes. Its stored state does not.
            twin: Any = object.__new__(classes[type(part)])
            twin.__dict__.update(vars(part))
            return object.__new__, (type(twin),), twin.__getstate__()

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return replacements[key]

    stream = io.BytesIO()
    Writer(stream, pickle.HIGHEST_PROTOCOL).dump(root)
    if not any(isinstance(part, svm_classes) for part in originals.values()):
        raise TypeError(f"There is no SVM to convert in this {type(root).__name__}.")
    stream.seek(0)
    return Reader(stream).load()
