"""The RBF kernel on many rows of a few columns, where time should grow about as the rows do."""

from time import perf_counter

import numpy as np
from sklearn.datasets import make_moons

from fastsvm import SVC, SVR
from fastsvm._typing import Array

Job = tuple[SVC | SVR, Array, Array]
Results = dict[tuple[str, int], tuple[float, float]]  # seconds to fit, and to predict as many rows


def moons(n_rows: int) -> Job:
    return SVC(), *make_moons(n_rows, noise=0.3, random_state=0)


def landscape(n_rows: int) -> Job:
    """Its area grows with the rows, so most pairs of them are many kernel widths apart."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, np.sqrt(n_rows), (n_rows, 2))
    heights = np.sin(X @ rng.normal(0, 0.1, (2, 30)) + rng.uniform(0, 7, 30)).sum(axis=1) / 4
    return SVR(gamma=0.02), X, heights + rng.normal(0, 0.05, n_rows)


def three_columns(n_rows: int) -> Job:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return SVC(), X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > rng.normal(0, 0.5, n_rows)


JOBS = {job.__name__: job for job in (moons, landscape, three_columns)}
SIZES = [100_000, 1_000_000]


class FewColumns:
    param_names = ("case", "rows")
    params = (list(JOBS), SIZES)
    timeout = 3600

    def setup_cache(self) -> Results:
        return {(case, rows): _seconds(*job(rows)) for case, job in JOBS.items() for rows in SIZES}

    def track_fit_time(self, results: Results, case: str, rows: int) -> float:
        return results[case, rows][0]

    def track_predict_time(self, results: Results, case: str, rows: int) -> float:
        return results[case, rows][1]

    track_fit_time.unit = "seconds"  # type: ignore[attr-defined]
    track_predict_time.unit = "seconds"  # type: ignore[attr-defined]


def _seconds(model: SVC | SVR, X: Array, y: Array) -> tuple[float, float]:
    started = perf_counter()
    model.fit(X, y)
    fitted = perf_counter()
    model.predict(X)
    return fitted - started, perf_counter() - fitted
