"""Everything that a search's picture shows, read from its `cv_results_`."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastsvm._typing import Floats

SCORE_PREFIX = "mean_test_"
USUAL_AXES = "gamma", "C"


class ScoreTable(NamedTuple):
    """The parameters of :class:`GridSearchDisplay`."""

    scores: Floats
    x_values: Sequence[Any]
    y_values: Sequence[Any] | None
    x_name: str
    y_name: str
    score_name: str
    best: tuple[int, ...]
    deviations: Floats | None = None


def read_scores(search: Any, x: str, y: str | None, metric: str | None) -> ScoreTable:
    check_is_fitted(search)
    while isinstance(search, Pipeline):
        search = search[-1]
    if not hasattr(search, "cv_results_"):
        raise TypeError(f"{type(search).__name__} is not a search: it has no cv_results_.")
    results, metric = search.cv_results_, _metric_name(search, metric)
    candidates, means = results["params"], np.asarray(results[SCORE_PREFIX + metric], float)
    searched = sorted({key for candidate in candidates for key in candidate})
    varying = [name for name in searched if _varies(candidates, name)]
    names, is_grid = _axis_names(searched, varying, x, y), hasattr(search, "param_grid")
    if not is_grid:
        only_other = varying if len(varying) == 1 and (x, y) == USUAL_AXES else []
        names = [name for name in names if name in varying] or only_other or names
    # A halving search's early rounds have few rows, and so lucky scores. Ties go as in the search.
    rounds = np.asarray(results.get("iter", np.zeros(len(means))))
    ranking = np.lexsort((-means, -rounds, np.isnan(means)))
    rows = [row for row in ranking if {*names} <= {*candidates[row]}]
    if np.isnan(means[rows]).all():
        raise ValueError(f"The search has no scores over the parameters {names}.")

    values = [ordered(candidates[row][name] for row in sorted(rows)) for name in names]
    cells: dict[tuple[int, ...], int] = {}  # each one's best row, the best cell first
    for row in rows:
        pairs = zip(names, values, strict=True)
        cells.setdefault(tuple(axis.index(candidates[row][name]) for name, axis in pairs), row)
    best, score_name = next(iter(cells)), f"mean test {metric}"
    if len(names) == 1:
        rows = [cells[cell] for cell in sorted(cells)]
        deviations = np.asarray(results[f"std_test_{metric}"])[rows]
        return ScoreTable(means[rows], values[0], None, names[0], "", score_name, best, deviations)
    rows, (x, y) = [*cells.values()], names
    if not is_grid and len(cells) < len(values[0]) * len(values[1]):  # a heat map would have holes
        xs, ys = ([candidates[row][name] for row in rows] for name in names)
        return ScoreTable(means[rows], xs, ys, x, y, score_name, (0,))
    scores = np.full((len(values[1]), len(values[0])), np.nan)
    for (column, line), row in cells.items():
        scores[line, column] = means[row]
    return ScoreTable(scores, values[0], values[1], x, y, score_name, best[::-1])


def ordered(values: Iterable[Any]) -> list[Any]:
    """Distinct values, hashable or not: the numbers ascending, then others such as "scale"."""
    given = list(values)
    numbers = sorted({value for value in given if isinstance(value, Real)})
    return [*numbers, *{repr(v): v for v in given if not isinstance(v, Real)}.values()]


def _metric_name(search: Any, metric: str | None) -> str:
    keys = [key for key in search.cv_results_ if key.startswith(SCORE_PREFIX)]
    names: list[str] = [key.removeprefix(SCORE_PREFIX) for key in keys]
    metric = metric or (names[0] if len(names) == 1 else search.refit)
    if metric not in names:
        raise ValueError(f"Pass one of the search's scorers as metric: {names}.")
    return metric


def _axis_names(searched: list[str], varying: list[str], x: str, y: str | None) -> list[str]:
    """One or two. A usual axis that was not searched gives way to the parameters that were."""
    asked = [x] if y in (None, x) else [x, str(y)]
    found = [_full_name(searched, name) for name in asked]
    spare = [name for name in varying if name not in found]
    if len(spare) > found.count(None):  # there is no telling which of them is wanted
        spare = []
    names = [name or (spare.pop(0) if spare else None) for name in found]
    if not any(names):
        raise ValueError(f"Pass x and y from among the searched parameters {searched}.")
    return [name for name in dict.fromkeys(names) if name]


def _full_name(searched: list[str], name: str) -> str | None:
    matches = [name] if name in searched else [k for k in searched if k.endswith(f"__{name}")]
    if not matches and name in USUAL_AXES:
        return None
    if len(matches) != 1:
        raise ValueError(f"{name!r} must name exactly one of the searched parameters {searched}.")
    return matches[0]


def _varies(candidates: list[dict[str, Any]], name: str) -> bool:
    return len(ordered(one[name] for one in candidates if name in one)) > 1
