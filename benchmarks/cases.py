"""The jobs that are measured, in the groups that `asv run --bench` selects.

Sizes are set by the slowest library, so that each group takes a few minutes at most.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import awkward_splits
import splits
from sklearn.decomposition import PCA

OURS, SKLEARN, INTELEX = "fastsvm", "sklearn", "intelex"
MIXED = "sklearn search over fastsvm"


@dataclass(frozen=True)
class Case:
    estimator: str
    load: Callable[[], splits.Split]
    params: dict[str, Any] = field(default_factory=dict)
    libraries: tuple[str, ...] = (OURS, SKLEARN, INTELEX)
    threads: int | None = None  # by default, every core
    certify: bool = True  # the optimality check can take far longer than the fit
    grid: dict[str, list[float]] | None = None  # makes the case a search
    first_step: Any = None  # makes the estimator a pipeline
    least_fits: int = 1  # however slow they are


def tanimoto(A: Any, B: Any) -> Any:
    """As a user of scikit-learn would write it for bits, on which float32 is exact."""
    A, B = A.astype("float32"), B.astype("float32")
    shared = (A @ B.T).astype(float)
    return shared / (A.sum(axis=1)[:, None] + B.sum(axis=1) - shared)


def job(estimator: str, load: Callable[..., splits.Split], *args: Any, **params: Any) -> Case:
    """`estimator(**params)` on `load(*args)`, for every library that has the estimator."""
    case = Case(estimator, partial(load, *args), params)
    in_intelex = estimator in ("SVC", "NuSVC", "SVR", "NuSVR")
    return case if in_intelex else replace(case, libraries=(OURS, SKLEARN))


def sklearn_only(case: Case) -> Case:
    """For many classes, where the other peer and the check of every pair would take minutes."""
    return replace(case, libraries=(OURS, SKLEARN), certify=False)


def alone(case: Case, threads: int | None = None) -> Case:
    """For comparing fastsvm with itself, where noise in a single fit would swamp the ratio."""
    return replace(case, libraries=(OURS,), threads=threads, certify=False, least_fits=3)


def search(case: Case, first_step: Any = None, **grid: list[float]) -> Case:
    libraries = (OURS, MIXED, SKLEARN)
    case = replace(case, libraries=libraries, certify=False, grid=grid, first_step=first_step)
    # Workers import an earlier step's modules during their first search.
    return case if first_step is None else replace(case, least_fits=3)


ADULT = job("SVC", splits.table, "adult", 16_000)
FASHION = job("SVC", splits.fashion, 10_000, C=10)
THREADED = {
    "adult-32k": job("SVC", splits.table, "adult", 32_561),
    "moons-50k": job("SVC", splits.moons, 50_000),
    "fashion-10k": FASHION,
    "fashion-60k": job("SVC", splits.fashion, 60_000, C=10),
    "embeddings-10k-2-classes": job("SVC", splits.embeddings, 10_000, 2, C=10),
    "svr-diamonds-15k": job("SVR", splits.diamonds, 15_000, C=10),
}

# By kernel, from Xiao, Rasul and Vollgraf, "Fashion-MNIST: a novel image dataset for benchmarking
# machine learning algorithms", 2017.
PUBLISHED_ACCURACY = {"rbf": 0.897, "poly": 0.891}

HINGE: dict[str, Any] = {"loss": "hinge"}
JOINT: dict[str, Any] = {"multi_class": "crammer_singer"}

# Each threshold of the linear estimators, and the rows, columns and density on its two sides.
LINEAR_THRESHOLDS = {
    "csr-copy": [(5_000, 200, 0.24), (5_000, 200, 0.26)],
    "blas-rows": [(5_000, 47, 1), (5_000, 48, 1)],
    "rows-or-columns": [(300, 298, 1), (300, 301, 1)],
    "full-precision": [(60, 10, 1), (120, 10, 1)],
}

# Each threshold of the kernel estimators: the data on its two sides, and SVC's parameters.
LOW_RANK: dict[str, Any] = {"kernel": "linear", "C": 100}
TIMID: dict[str, Any] = {"C": 0.002}  # with which most rows are support vectors
WIDE, TEXTS = partial(awkward_splits.correlated, 2_000, 200), partial(splits.documents, 2_000)
KERNEL_THRESHOLDS: dict[str, tuple[Callable[..., splits.Split], list[Any], dict[str, Any]]] = {
    "float32": (awkward_splits.correlated, [(199, 30), (200, 30)], {}),
    "expanded-square": (awkward_splits.correlated, [(3_000, 16), (3_000, 17)], {}),
    "costly-kernel": (awkward_splits.correlated, [(3_000, 98), (3_000, 99)], {}),
    "one-working-set": (awkward_splits.correlated, [(2_048, 30), (2_049, 30)], {}),
    "one-costly-working-set": (awkward_splits.correlated, [(128, 2_000), (129, 2_000)], {}),
    "dense-copy": (awkward_splits.sparse_correlated, [(2_000, 500, 0.06), (2_000, 500, 0.065)], {}),
    "small-class": (awkward_splits.many_classes, [(20, 84, 500), (20, 85, 500)], {}),
    "table-class-size": (awkward_splits.many_classes, [(8, 1_024, 200), (8, 1_025, 200)], TIMID),
    "table-classes": (awkward_splits.many_classes, [(3, 30, 2_000), (4, 30, 2_000)], {}),
    "table-columns": (awkward_splits.many_classes, [(100, 10, 42), (100, 10, 43)], {}),
    "one-table": (awkward_splits.many_classes, [(200, 10, 500), (201, 10, 500)], {}),
    "compact-rows": (awkward_splits.correlated, [(5_900, 200), (6_200, 200)], {"gamma": 0.03}),
    "gauss-transform": (splits.moons, [(4_095,), (4_096,)], {}),
    "few-columns": (awkward_splits.correlated, [(20_000, 4), (20_000, 5)], {}),
    "exact-factor": (awkward_splits.low_rank, [(1_000, 2_000), (1_000, 2_001)], LOW_RANK),
    "few-rows": (awkward_splits.few_test_rows, [(WIDE, 44), (WIDE, 45)], {}),
    "few-sparse-rows": (awkward_splits.few_test_rows, [(TEXTS, 80), (TEXTS, 81)], {}),
}

# Groups in which the libraries race each other.
RACES = {
    "Kernel": {
        "fashion-10k": FASHION,
        "adult-16k": ADULT,
        "adult-6k-C100": job("SVC", splits.table, "adult", 6_000, C=100),
        "letter-16k": job("SVC", splits.table, "letter", 16_000, C=10),
        "shuttle-20k": job("SVC", splits.table, "shuttle", 20_000, C=10),
        "moons-20k": job("SVC", splits.moons, 20_000),
    },
    "Dense": {
        "embeddings-5k": job("SVC", splits.embeddings, 5_000, C=10),
        "embeddings-5k-2-classes": job("SVC", splits.embeddings, 5_000, 2, C=10),
        "fashion-scaled-5k": job("SVC", splits.scaled_fashion, 5_000, C=10),
    },
    "Family": {
        "nusvc-adult-8k": job("NuSVC", splits.table, "adult", 8_000, nu=0.4),
        "svr-diamonds-6k": job("SVR", splits.diamonds, 6_000, C=10),
        "nusvr-friedman-6k": job("NuSVR", splits.friedman, 6_000),
        "oneclass-fashion-5k": job("OneClassSVM", splits.fashion, 5_000, nu=0.1),
    },
    "Sparse": {
        "adult-csr-8k": job("SVC", splits.sparse_table, "adult", 8_000),
        "quotes-4k": job("SVC", splits.quotes, 4_000, C=10),
        "documents-4k": job("SVC", splits.documents, 4_000, kernel="linear"),
    },
    "Molecules": {
        "tanimoto-8k": sklearn_only(
            job("SVC", splits.fingerprints, 8_000, kernel="tanimoto", C=10)
        ),
    },
    "Supplied": {
        "function-8k": sklearn_only(job("SVC", splits.fingerprints, 8_000, kernel=tanimoto, C=10)),
        "matrix-8k": sklearn_only(job("SVC", splits.kernel_matrix, 8_000, kernel="precomputed")),
    },
    "Linear": {
        "linear-adult-10k": job("SVC", splits.table, "adult", 10_000, kernel="linear"),
        "linear-spam-C10": job("SVC", splits.table, "spam", 3_600, kernel="linear", C=10),
        "linearsvc-adult-32k": job("LinearSVC", splits.table, "adult", 32_561),
        "linearsvc-quotes-10k": job("LinearSVC", splits.quotes, 10_000),
        "linearsvr-diamonds-45k": job("LinearSVR", splits.diamonds, 45_000),
    },
    "AwkwardKernel": {
        "svc-300-classes": sklearn_only(job("SVC", awkward_splits.many_classes, 300, 5, 20)),
        "svc-100-wide-classes": sklearn_only(
            job("SVC", awkward_splits.many_classes, 100, 5, 2_000)
        ),
        "linear-40-wide-classes": sklearn_only(
            job("SVC", awkward_splits.many_classes, 40, 5, 3_000, kernel="linear")
        ),
        "linear-rank-20": job("SVC", awkward_splits.low_rank, 1_000, 1_500, **LOW_RANK),
        "svc-20-rows": job("SVC", awkward_splits.correlated, 20, 4),
    },
    "AwkwardLinear": {
        "hinge-texts-C1000": job("LinearSVC", awkward_splits.short_texts, 5_000, **HINGE, C=1000),
        "l1-texts-C100": job("LinearSVC", awkward_splits.short_texts, 1_000, penalty="l1", C=100),
        "crammer-50-classes": job("LinearSVC", awkward_splits.many_classes, 50, 10, 30, **JOINT),
        "hinge-60-classes": job("LinearSVC", awkward_splits.many_classes, 60, 5, 20, **HINGE),
        "linearsvc-300-classes": job("LinearSVC", awkward_splits.many_classes, 300, 5, 20),
        "linearsvr-50-rows": job("LinearSVR", awkward_splits.correlated, 50, 4),
        "linearsvr-square-C100": job("LinearSVR", awkward_splits.correlated, 300, 300, C=100),
    },
    "Sweep": {
        "clusters-4k": job("SVC", splits.clusters, 4_000),
        "clusters-12k": job("SVC", splits.clusters, 12_000),
        "clusters-4k-200-features": job("SVC", splits.clusters, 4_000, 200),
        "clusters-4k-10-classes": job("SVC", splits.clusters, 4_000, 20, 10),
        "clusters-4k-C100": job("SVC", splits.clusters, 4_000, C=100),
        "clusters-4k-1-thread": replace(job("SVC", splits.clusters, 4_000), threads=1),
    },
    "Small": {
        name: job("SVC", splits.bundled, name) for name in ("iris", "breast_cancer", "digits")
    },
}

# Pairs of cases whose fit times are compared, by group and then by what the ratio means.
CONTRASTS = {
    "Probability": {
        "probability=True over a plain fit": {
            "adult-16k-probability": alone(replace(ADULT, params={"probability": True})),
            "adult-16k": alone(ADULT),
        },
    },
    "MillionRows": {
        f"1,000,000 rows over 100,000, {title}": {
            f"{estimator.lower()}-{size}": alone(job(estimator, splits.noisy_plane, rows, **params))
            for size, rows in [("1m", 1_000_000), ("100k", 100_000)]
        }
        for title, estimator, params in [
            ("linear SVC", "SVC", {"kernel": "linear"}),
            ("LinearSVC", "LinearSVC", {}),
        ]
    },
}

GROUPS: dict[str, dict[str, Case]] = {
    **RACES,
    **{
        group: {name: case for pair in pairs.values() for name, case in pair.items()}
        for group, pairs in CONTRASTS.items()
    },
    "Threads": {
        f"{name}-threads-{n}": alone(case, n) for name, case in THREADED.items() for n in (1, 2)
    },
    "KernelThresholds": {
        f"{threshold}-{side}": alone(job("SVC", load, *args, **params))
        for threshold, (load, sides, params) in KERNEL_THRESHOLDS.items()
        for side, args in zip(("below", "above"), sides, strict=True)
    },
    "LinearThresholds": {
        **{
            f"{threshold}-{side}-{name}": alone(
                job("LinearSVC", awkward_splits.correlated, *shape, **params)
            )
            for threshold, shapes in LINEAR_THRESHOLDS.items()
            for name, params in [("squared", {}), ("hinge", HINGE), ("l1", {"penalty": "l1"})]
            for side, shape in zip(("below", "above"), shapes, strict=True)
        },
        **{
            f"threads-{n}-rows": alone(
                job("LinearSVC", awkward_splits.many_classes, 10, n // 10, 25)
            )
            for n in (490, 510)
        },
        # The methods give way by their pace, at no fixed C.
        **{
            f"pace-C{C}": alone(
                job("LinearSVC", awkward_splits.correlated, 3_000, 100, **HINGE, C=C)
            )
            for C in (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
        },
    },
    "Published": {
        kernel: replace(
            alone(job("SVC", splits.whole_fashion, kernel=kernel, C=10, gamma="auto")), least_fits=1
        )
        for kernel in PUBLISHED_ACCURACY
    },
    "Search": {
        "fashion-4k": search(
            job("SVC", splits.fashion, 4_000),
            C=[0.1, 1, 10, 100, 1000],
            gamma=[0.003, 0.01, 0.03, 0.1],
        ),
        "faces": search(
            job("SVC", splits.faces, class_weight="balanced"),
            PCA(150, whiten=True, random_state=42),
            svc__C=[1, 5, 10],
            svc__gamma=[0.0001, 0.0005, 0.001],
        ),
    },
    "Smoke": {"moons-500": replace(job("SVC", splits.moons, 500), libraries=(OURS, SKLEARN))},
}
