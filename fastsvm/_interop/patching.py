"""Puts fastsvm's estimators under the names in ``sklearn.svm``, for code that cannot be edited.

Only those public names change. Pickles name scikit-learn's classes by the private module that
defines them, so they still find the real ones.
"""

import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import sklearn.svm
from joblib.parallel import LokyBackend, MultiprocessingBackend

from fastsvm._estimators.base import Estimator
from fastsvm._estimators.l1_bound import l1_min_c
from fastsvm._interop.classes import FASTSVM_CLASSES

REPLACEMENTS = {**FASTSVM_CLASSES, "l1_min_c": l1_min_c}

# What the patch has displaced, by its owner and its name there. Empty while the patch is off.
_displaced: dict[tuple[Any, str], Any] = {}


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
    if _displaced:
        return
    current = [getattr(sklearn.svm, name) for name in REPLACEMENTS]
    theirs = [one for one in current if one not in REPLACEMENTS.values()]
    if late := _modules_holding(theirs):  # first, so that nothing changes if warnings are errors
        warnings.warn(
            f"It is too late to patch {', '.join(late)}: what they have already imported from "
            "sklearn.svm keeps scikit-learn's solver. Patch before those imports, or start the "
            "program with `python -m fastsvm`.",
            stacklevel=2,
        )
    for name, replacement in REPLACEMENTS.items():
        _displace(sklearn.svm, name, replacement)
    # On the classes, to reach the backends that `parallel_config` or `Parallel` has already made.
    for backend in LokyBackend, MultiprocessingBackend:
        _displace(backend, "configure", _patching_workers(backend.configure))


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
    for (owner, name), original in _displaced.items():
        setattr(owner, name, original)
    _displaced.clear()


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext fastsvm`` calls."""
    patch_sklearn()


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext fastsvm`` calls."""
    unpatch_sklearn()


def _displace(owner: Any, name: str, replacement: Any) -> None:
    _displaced[owner, name] = getattr(owner, name)
    setattr(owner, name, replacement)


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


def _patching_workers(configure: Callable[..., Any]) -> Callable[..., Any]:
    """Make a joblib backend patch each process before it imports the code of any task.

    joblib replaces its idle workers when their initializer changes, so none outlives a change of
    the patch.
    """

    def patching_configure(backend: Any, *args: Any, **options: Any) -> Any:
        given = getattr(backend, "backend_kwargs", {}) | options
        options["initializer"] = _start_worker
        options["initargs"] = given.get("initializer"), given.get("initargs", ())
        return configure(backend, *args, **options)

    return patching_configure
