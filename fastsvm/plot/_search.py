"""The heat map of a grid search."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastsvm._typing import Floats
from fastsvm.plot._style import INK, axes_or_new, name_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ANNOTATED_SIDE = 10  # in a larger grid the figures would overlap
LUMINANCE = np.array([0.299, 0.587, 0.114, 0])  # of red, green, blue and opacity
SCORE_PREFIX = "mean_test_"


class GridSearchDisplay:
    """A heat map of a search's mean test scores over two parameters, with the best cell framed.

    Create one with :meth:`from_estimator`.

    Parameters
    ----------
    scores : ndarray of shape (len(y_values), len(x_values))
        The score of each cell; NaN where there is none.
    x_values, y_values : sequence
        The parameter values of the columns and of the rows.
    x_name, y_name, score_name : str
        The titles of the axes and of the colour bar.

    Attributes
    ----------
    ax_ : matplotlib Axes
        Where the picture is.
    figure_ : matplotlib Figure
        The figure that holds `ax_`.
    im_ : matplotlib AxesImage
        The coloured cells.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import GridSearchCV
    >>> from fastsvm.plot import GridSearchDisplay
    >>> search = GridSearchCV(SVC(), {"C": [1, 10], "gamma": [0.01, 0.1, 1]})
    >>> display = GridSearchDisplay.from_estimator(search.fit(*load_iris(return_X_y=True)))
    >>> display.scores.shape
    (2, 3)
    """

    def __init__(
        self,
        scores: Floats,
        x_values: Sequence[Any],
        y_values: Sequence[Any],
        *,
        x_name: str = "gamma",
        y_name: str = "C",
        score_name: str = "mean test score",
    ) -> None:
        self.scores = scores
        self.x_values, self.y_values = x_values, y_values
        self.x_name, self.y_name, self.score_name = x_name, y_name, score_name

    @classmethod
    def from_estimator(
        cls,
        search: Any,
        *,
        x: str = "gamma",
        y: str = "C",
        metric: str | None = None,
        ax: Axes | None = None,
        cmap: str = "viridis",
    ) -> Self:
        """Draw a fitted search. Where other parameters vary too, a cell shows its best score.

        Parameters
        ----------
        search : GridSearchCV
            A fitted search, fastsvm's or scikit-learn's.
        x, y : str, default="gamma" and "C"
            The parameters along the axes. A pipeline's prefix, such as ``svc__``, is optional.
        metric : str, default=None
            Which of several scorers to show. By default, the one named by ``refit``.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.
        cmap : str, default="viridis"
            The name of a matplotlib colour map.

        Returns
        -------
        GridSearchDisplay
            The display, already drawn.
        """
        check_is_fitted(search)
        if not hasattr(search, "cv_results_"):
            raise TypeError(f"{type(search).__name__} is not a search: it has no cv_results_.")
        metric = _metric_name(search, metric)
        candidates = search.cv_results_["params"]
        x, y = (_parameter_name(candidates, name) for name in (x, y))
        means = search.cv_results_[SCORE_PREFIX + metric]
        cells = [(p[x], p[y], s) for p, s in zip(candidates, means, strict=True) if {x, y} <= {*p}]
        if x == y or np.isnan([score for *_, score in cells]).all():
            raise ValueError(f"The search has no scores over two parameters {x!r} and {y!r}.")
        display = cls(*_tabulate(cells), x_name=x, y_name=y, score_name=f"mean test {metric}")
        return display.plot(ax, cmap=cmap)

    def plot(self, ax: Axes | None = None, *, cmap: str = "viridis") -> Self:
        """Draw again. See :meth:`from_estimator` for parameters."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        self.im_ = ax.imshow(self.scores, cmap=cmap, origin="lower", aspect="auto")
        self.figure_.colorbar(self.im_, ax=ax).set_label(self.score_name, parse_math=False)
        for axis, values in ((ax.xaxis, self.x_values), (ax.yaxis, self.y_values)):
            axis.set_ticks(range(len(values)), [_text(v) for v in values], parse_math=False)
        name_axes(ax, self.x_name, self.y_name)
        if max(self.scores.shape) <= MAX_ANNOTATED_SIDE:
            self._write_scores()
        else:
            ax.tick_params("x", labelrotation=90)
        self._frame_best()
        return self

    def _write_scores(self) -> None:
        is_light = self.im_.to_rgba(self.scores) @ LUMINANCE > 0.5
        for row, column in np.argwhere(~np.isnan(self.scores)):
            color = INK if is_light[row, column] else "white"
            text = f"{self.scores[row, column]:#.3g}"
            self.ax_.text(column, row, text, color=color, size="small", ha="center", va="center")

    def _frame_best(self) -> None:
        from matplotlib.patches import Rectangle

        row, column = divmod(int(np.nanargmax(self.scores)), len(self.x_values))
        corner = (column - 0.5, row - 0.5)
        frame = Rectangle(corner, 1, 1, fill=False, color="crimson", lw=2, clip_on=False, zorder=3)
        self.ax_.add_patch(frame)


def _metric_name(search: Any, metric: str | None) -> str:
    keys = [key for key in search.cv_results_ if key.startswith(SCORE_PREFIX)]
    names: list[str] = [key.removeprefix(SCORE_PREFIX) for key in keys]
    metric = metric or (names[0] if len(names) == 1 else search.refit)
    if metric not in names:
        raise ValueError(f"Pass one of the search's scorers as metric: {names}.")
    return metric


def _parameter_name(candidates: list[dict[str, Any]], name: str) -> str:
    searched = sorted({key for candidate in candidates for key in candidate})
    matches = [name] if name in searched else [k for k in searched if k.endswith(f"__{name}")]
    if len(matches) != 1:
        raise ValueError(f"{name!r} must name exactly one of the searched parameters {searched}.")
    return matches[0]


def _tabulate(cells: list[tuple[Any, Any, float]]) -> tuple[Floats, list[Any], list[Any]]:
    columns, rows = (_ordered(cell[axis] for cell in cells) for axis in (0, 1))
    scores = np.full((len(rows), len(columns)), np.nan)
    for x, y, score in cells:
        cell = rows.index(y), columns.index(x)
        scores[cell] = np.fmax(scores[cell], score)
    return scores, columns, rows


def _ordered(values: Iterable[Any]) -> list[Any]:
    """Distinct values, hashable or not: the numbers ascending, then others such as "scale"."""
    given = list(values)
    numbers = sorted({value for value in given if isinstance(value, Real)})
    return [*numbers, *{repr(v): v for v in given if not isinstance(v, Real)}.values()]


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
