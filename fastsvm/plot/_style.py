"""The look that the displays share. matplotlib is imported only when something is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#22262b"
# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#f0e442"]
MAX_LEGEND_ENTRIES = 12  # more would cover the picture


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Drawing needs matplotlib: pip install matplotlib") from error
    return plt.subplots(layout="constrained")[1]


def distinct_colors(count: int) -> list[Any]:
    from matplotlib import colormaps

    if count <= len(PALETTE):
        return PALETTE[:count]
    return [tuple(color) for color in colormaps["turbo"](np.linspace(0.05, 0.95, count))]


def name_axes(ax: Axes, x_name: str, y_name: str) -> None:
    ax.set_xlabel(x_name, parse_math=False)
    ax.set_ylabel(y_name, parse_math=False)


def add_legend(ax: Axes, entries: list[tuple[Any, str]]) -> list[Any]:
    """Returns the legend's own copies of the artists, or none if it is left out."""
    if len(entries) > MAX_LEGEND_ENTRIES:
        return []
    handles, labels = zip(*entries, strict=True)
    # With many rows, matplotlib warns that "best" is slow unless it is asked for by name.
    legend = ax.legend(
        handles, [" "] * len(handles), loc="best", fontsize="small", edgecolor="none"
    )
    # Set afterwards, because matplotlib hides a label like "_a" and typesets one like "$5-$9".
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return list(legend.legend_handles)
