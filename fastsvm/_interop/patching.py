"""Puts fastsvm's estimators under the names in ``sklearn.svm``, for code that cannot be edited.

Only those public names change. Pickles name scikit-learn's classes by the private module that
defines them, so they still find the real ones.
"""

import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import joblib.parallel
import sklearn.svm

from fastsvm._estimator import Estimator
from fastsvm._interop.classes import FASTSVM_CLASSES
from fastsvm._linear.l1_bound import l1_min_c

REPLACEMENTS = {**FASTSVM_CLASSES, "l1_min_c": l1_min_c}

# What the patch has displaced, by name. Both are empty while it is off.
_displaced_names: dict[str, Any] = {}
_displaced_backends: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Make ``sklearn.svm`` hand out fastsvm's seven estimators and `l1_min_c`.

    Call it before importing the code that should use them. It holds for this process and for
    joblib's worker processes, and edits no file. ``python -m fastsvm script.py`` and IPython's
    ``%load_ext fastsvm`` call it for you.

    Warns
    -----
    UserWarning
        Names the modules that have already imported scikit-learn's estimators, and keep them.

    Examples
    --------
    >>> import fastsvm, sklearn.svm
    >>> fastsvm.patch_sklearn()
    >>> sklearn.svm.SVC is fastsvm.SVC
    True
    >>> fastsvm.unpatch_sklearn()
    """
    if _displaced_names:
        return
    current = {name: getattr(sklearn.svm, name) for name in REPLACEMENTS}
    theirs = [one for one in current.values() if one not in REPLACEMENTS.values()]
    if late := _modules_holding(theirs):  # first, so that nothing changes if warnings are errors
        warnings.warn(
            f"It is too late to patch {', '.join(late)}: what they have already imported from "
            "sklearn.svm keeps scikit-learn's solver. Patch before those imports, or start the "
            "program with `python -m fastsvm`.",
            stacklevel=2,
        )
    _displaced_names.update(current)
    vars(sklearn.svm).update(REPLACEMENTS)
    for name, backend in PATCHING_BACKENDS.items():
        _displaced_backends[name] = joblib.parallel.BACKENDS[name]
        joblib.register_parallel_backend(name, backend)


def unpatch_sklearn() -> None:
    """Undo :func:`patch_sklearn`. A module that imported an estimator meanwhile keeps fastsvm's.

    Examples
    --------
    >>> import fastsvm, sklearn.svm
    >>> fastsvm.patch_sklearn()
    >>> fastsvm.unpatch_sklearn()
    >>> sklearn.svm.SVC is fastsvm.SVC
    False
    """
    vars(sklearn.svm).update(_displaced_names)
    for name, backend in _displaced_backends.items():
        joblib.register_parallel_backend(name, backend)
    _displaced_names.clear()
    _displaced_backends.clear()


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext fastsvm`` calls."""
    patch_sklearn()


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext fastsvm`` calls."""
    unpatch_sklearn()


def _modules_holding(originals: list[Any]) -> list[str]:
    """The modules with a global name for one of these, or for a class derived from one."""
    ids = set(map(id, originals))

    def is_original(value: Any) -> bool:
        # By `type` and `id` alone, which wake no lazy module or proxy.
        if issubclass(type(value), type):
            return Estimator not in value.__mro__ and not ids.isdisjoint(map(id, value.__mro__))
        return id(value) in ids

    return sorted(
        name
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
        and not f"{name}.".startswith(("fastsvm.", "sklearn.svm.", "__mp_main__."))
        and any(map(is_original, [*object.__getattribute__(module, "__dict__").values()]))
    )


def _start_worker(initializer: Callable[..., object] | None, arguments: tuple[Any, ...]) -> None:
    patch_sklearn()
    if initializer is not None:
        initializer(*arguments)


class PatchesWorkers:
    """Makes a joblib backend patch each process before it imports the code of any task.

    joblib replaces its idle workers when their initializer changes, so none outlives a change of
    the patch.
    """

    def configure(self, *args: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options
        options["initializer"] = _start_worker
        options["initargs"] = given.get("initializer"), given.get("initargs", ())
        return super().configure(*args, **options)  # type: ignore[misc]


class LokyBackend(PatchesWorkers, joblib.parallel.LokyBackend):
    pass


class MultiprocessingBackend(PatchesWorkers, joblib.parallel.MultiprocessingBackend):
    pass


# joblib has neither on a platform without processes.
PATCHING_BACKENDS = {
    name: backend
    for name, backend in [("loky", LokyBackend), ("multiprocessing", MultiprocessingBackend)]
    if name in joblib.parallel.BACKENDS
}
