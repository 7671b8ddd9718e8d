"""Divides a search's cells into independent units, so that the cells in each can share work."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import ceil
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from fastsvm._svm.base import KernelSVM

Params = dict[str, Any]

KERNEL_PARAMS = "kernel", "gamma", "degree", "coef0"


class Unit(NamedTuple):
    """Some candidates on some folds, which have the same earlier steps."""

    folds: list[int]
    kernels: list[list[int]]  # candidates with one kernel, in ascending order of C
    can_share: bool


def configured(estimator: BaseEstimator, params: Params) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def last_step(estimator: Any) -> tuple[str | None, Any]:
    """Its name in the pipeline, if there is one. A subclass may treat its steps in any way."""
    return estimator.steps[-1] if type(estimator) is Pipeline else (None, estimator)


def plan(
    estimator: BaseEstimator, candidates: list[Params], n_folds: int, n_workers: int, metadata: bool
) -> Iterator[Unit]:
    """`metadata` says whether the fit has parameters besides X and y."""
    chains: dict[Hashable, dict[Hashable, list[tuple[float, int]]]] = {}
    across_folds = []
    for number, params in enumerate(candidates):
        candidate = configured(estimator, params)
        name, svm = last_step(candidate)
        # With routing, only the pipeline itself knows which step gets which parameter.
        is_routed = name is not None and metadata and get_config()["enable_metadata_routing"]
        if not isinstance(svm, KernelSVM) or is_routed:
            yield from (Unit([fold], [[number]], can_share=False) for fold in range(n_folds))
            continue
        kernel = type(svm), _identity({key: getattr(svm, key) for key in KERNEL_PARAMS})
        earlier: Hashable = kernel
        if name is not None:
            earlier = name, _identity({k: v for k, v in params.items() if k.split("__")[0] != name})
        if name is None and earlier not in chains and _is_same_on_all_folds(svm):
            across_folds.append(earlier)
        C = getattr(svm, "C", 0)
        order = float(C) if isinstance(C, Real) else 0.0
        chains.setdefault(earlier, defaultdict(list))[kernel].append((order, number))

    for earlier, by_kernel in chains.items():
        kernels = [[number for _, number in sorted(chain)] for chain in by_kernel.values()]
        n_parts = n_folds
        if earlier in across_folds:  # keep the folds together, unless that leaves workers idle
            n_parts = min(ceil(n_workers / len(chains)), n_folds)
        for folds in np.array_split(range(n_folds), n_parts):
            yield Unit(folds.tolist(), kernels, can_share=True)


def _is_same_on_all_folds(svm: KernelSVM) -> bool:
    return svm.kernel == "linear" or not (isinstance(svm.gamma, str) and svm.gamma == "scale")


def _identity(params: Params) -> Hashable:
    """Equal for settings that are surely the same. Mutable values count as equal to no other."""
    return frozenset(
        (key, type(value), value if isinstance(value, Real | str | None) else id(value))
        for key, value in params.items()
    )
