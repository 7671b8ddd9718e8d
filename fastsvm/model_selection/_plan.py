"""Divides a search into independent jobs.

A *candidate* is one setting of the parameters, and a *cell* is one candidate on one fold. A *unit*
is one job: some cells that run in turn, so that they can share work.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import ceil
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from fastsvm._estimators.kernel_svm import KernelSVM
from fastsvm._estimators.one_class_svm import OneClassSVM
from fastsvm._estimators.svc import SVC, NuSVC
from fastsvm._estimators.svr import SVR, NuSVR
from fastsvm._kernels.choice import is_built_in
from fastsvm.model_selection._pipelines import Params, configured, last_step

# Not their subclasses, which may change the rows or the kernel on the way to a fit.
SHARING_ESTIMATORS = SVC, NuSVC, SVR, NuSVR, OneClassSVM

KERNEL_PARAMS = "kernel", "gamma", "degree", "coef0"


class Unit(NamedTuple):
    """Some candidates on some folds, which have the same earlier steps."""

    folds: list[int]
    kernels: list[list[int]]  # per kernel: the numbers of its candidates, in ascending order of C
    can_share: bool  # if not, its one cell is fitted by scikit-learn's own function


def plan(
    estimator: BaseEstimator, candidates: list[Params], n_folds: int, n_workers: int, metadata: bool
) -> Iterator[Unit]:
    """`metadata` says whether the fit or the scorer has parameters besides X and y."""
    chains: dict[Hashable, dict[Hashable, list[tuple[float, int]]]] = {}
    across_folds = []
    for number, params in enumerate(candidates):
        candidate = configured(estimator, params)
        name, svm = last_step(candidate)
        if not _can_share(name, svm, metadata):
            yield from (Unit([fold], [[number]], can_share=False) for fold in range(n_folds))
            continue
        kernel: Hashable = (
            svm.__class__,
            _identity({key: getattr(svm, key) for key in KERNEL_PARAMS}),
        )
        earlier = kernel
        if name is not None:
            others = {key: value for key, value in params.items() if key.split("__")[0] != name}
            earlier = name, _identity(others), get_tags(candidate).input_tags.pairwise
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


def _can_share(name: str | None, svm: Any, metadata: bool) -> bool:
    if type(svm) not in SHARING_ESTIMATORS:
        return False
    try:
        svm._validate_params()
    except ValueError:  # each of its cells reports that
        return False
    if name is None:
        return is_built_in(svm.kernel)
    # With routing, only the pipeline itself knows which step gets which parameter.
    return not (metadata and get_config()["enable_metadata_routing"])


def _is_same_on_all_folds(svm: KernelSVM) -> bool:
    return svm.kernel == "linear" or not (isinstance(svm.gamma, str) and svm.gamma == "scale")


def _identity(params: Params) -> Hashable:
    """A key that is equal for settings that are surely the same. Objects compare by identity."""
    return frozenset(
        (key, type(value), value if isinstance(value, Real | str | None) else id(value))
        for key, value in params.items()
    )
