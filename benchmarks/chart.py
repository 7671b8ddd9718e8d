"""A run as a chart of speed-ups."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from results import Run
from tables import PEERS, STEPS, raced

COLORS = ("#0072b2", "#e69f00")
BAR_HEIGHT = 0.38
INCHES_PER_CASE = 0.3


def save_chart(run: Run, path: Path) -> None:
    cases = raced(run)
    figure = Figure(figsize=(10, 1.4 + INCHES_PER_CASE * len(cases)), layout="constrained")
    fit, predict = figure.subplots(1, 2, sharey=True)
    for ax, step in ((fit, "fit_time"), (predict, "predict_time")):
        _draw_bars(ax, run, cases, step)
        _dress(ax, f"{STEPS[step]}: times faster")
    fit.set_yticks(range(len(cases)), [case for _, case in cases])
    fit.set_ylim(len(cases) - 0.4, -0.6)
    figure.legend(
        *fit.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    figure.savefig(path, dpi=110)


def _draw_bars(ax: Axes, run: Run, cases: list[tuple[str, str]], step: str) -> None:
    for peer, color, side in zip(PEERS, COLORS, (-1, 1), strict=True):
        ratios = np.array([run.speedup(*key, step, peer) for key in cases])
        rows = np.flatnonzero(~np.isnan(ratios))
        if len(rows):
            # Bars start at 1, so that a loss points the other way.
            centres, lengths = rows + side * BAR_HEIGHT / 2, ratios[rows] - 1
            bars = ax.barh(centres, lengths, BAR_HEIGHT, left=1, color=color, label=f"than {peer}")
            ax.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios[rows]], padding=2, size=7)


def _dress(ax: Axes, title: str) -> None:
    ax.set(xscale="log", title=title, axisbelow=True, xmargin=0.1)
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter("{x:g}")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.grid(axis="x", color="0.9")
    ax.tick_params(which="both", length=0)
    ax.spines[:].set_visible(False)
