"""A run as Markdown tables."""

import math
from collections.abc import Iterable
from statistics import geometric_mean

import numpy as np
from cases import CONTRASTS, GROUPS, INTELEX, MIXED, OURS, RACES, SKLEARN
from results import Run

PEERS = (SKLEARN, INTELEX)
STEPS = {"fit_time": "Fit", "predict_time": "Predict", "one_row_time": "One row"}
TITLES = {
    "Kernel": "`SVC`, RBF kernel",
    "Family": "`NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`",
    "Sparse": "Sparse input",
    "Linear": "Linear models",
    "AwkwardKernel": "`SVC` on awkward data",
    "AwkwardLinear": "Linear models on awkward data",
    "Sweep": "Generated data of several shapes",
    "Small": "Small data",
}
N_LEAST_GAINS = 5
MISSING = "n/a"


def raced(run: Run) -> list[tuple[str, str]]:
    return [(group, case) for group in RACES for case in RACES[group] if run.has(group, case)]


def headline(run: Run) -> str:
    """Geometric means over each group, and the searches."""
    columns = [(step, peer) for step in ("fit_time", "predict_time") for peer in PEERS]
    rows = [
        [
            title,
            *(_mean(run.speedup(group, c, *column) for c in RACES[group]) for column in columns),
        ]
        for group, title in TITLES.items()
        if any(run.has(group, case) for case in RACES[group])
    ]
    searches = _mean(run.speedup("Search", c, "fit_time", SKLEARN) for c in GROUPS["Search"])
    if searches != MISSING:
        rows.append(["Grid search", searches, *[MISSING] * (len(columns) - 1)])
    return _table(["Speed-up", *(f"{STEPS[step]} vs {peer}" for step, peer in columns)], rows)


def speedups(run: Run) -> str:
    header = [title for step in STEPS.values() for title in (step, *(f"vs {p}" for p in PEERS))]
    rows = [
        [key[1], *(c for step in STEPS for c in _timing(run, *key, step))] for key in raced(run)
    ]
    return _table(["Case", *header], rows)


def parity(run: Run) -> str:
    columns = [
        ("Score", "score", OURS, ".4f"),
        ("sklearn's", "score", SKLEARN, ".4f"),
        ("Same predictions", "agreement", OURS, ".1%"),
        ("Violation", "violation", OURS, ".2e"),
        ("sklearn's", "violation", SKLEARN, ".2e"),
        ("intelex's", "violation", INTELEX, ".2e"),
    ]
    rows = [
        [
            key[1],
            *(
                _number(run.get(*key, figure, library), spec)
                for _, figure, library, spec in columns
            ),
            *(_number(run.get(*key, "memory", lib) / 2**20, ".0f") for lib in (OURS, *PEERS)),
        ]
        for key in raced(run)
    ]
    return _table(
        ["Case", *(title for title, *_ in columns), "MiB", "sklearn's", "intelex's"], rows
    )


def least_gains(run: Run) -> str:
    rows = []
    for step, title in STEPS.items():
        gains = [
            min(known)
            for key in raced(run)
            if (known := [(x, key[1], p) for p in PEERS if (x := run.speedup(*key, step, p)) > 0])
        ]
        rows += [[title, case, peer, _ratio(x)] for x, case, peer in sorted(gains)[:N_LEAST_GAINS]]
    return _table(["Step", "Case", "Faster peer", "Speed-up"], rows, n_labels=3)


def thresholds(run: Run) -> str:
    """The largest changes in time between the two sides of a threshold."""
    jumps = []
    for group in ("KernelThresholds", "LinearThresholds"):
        for below in (case for case in GROUPS[group] if "-below" in case and run.has(group, case)):
            for step in ("fit_time", "predict_time"):
                times = [
                    run.get(group, c, step) for c in (below, below.replace("-below", "-above"))
                ]
                jumps.append((max(times) / min(times), below.replace("-below", ""), step, times))
    rows = [
        [name, STEPS[step], *map(_seconds, times), _ratio(ratio)]
        for ratio, name, step, times in sorted(jumps, reverse=True)[:N_LEAST_GAINS]
    ]
    return _table(["Threshold", "Step", "Below", "Above", "Ratio"], rows, n_labels=2)


def searches(run: Run) -> str:
    rows = [
        [
            case,
            _seconds(run.get("Search", case, "fit_time")),
            *(_ratio(run.speedup("Search", case, "fit_time", peer)) for peer in (MIXED, SKLEARN)),
            _number(run.get("Search", case, "largest_difference"), ".4f"),
        ]
        for case in GROUPS["Search"]
    ]
    header = ["Case", "Search", f"vs {MIXED}", "vs all sklearn", "Largest difference in a cell"]
    return _table(header, rows)


def contrasts(run: Run) -> str:
    rows = []
    for group, pairs in CONTRASTS.items():
        for title, pair in pairs.items():
            first, second = (run.get(group, case, "fit_time") for case in pair)
            rows.append([title, _seconds(first), _seconds(second), _ratio(first / second)])
    return _table(["Fit time", "First", "Second", "Ratio"], rows)


def moons(run: Run) -> str:
    rows = [
        [
            case,
            _seconds(run.get("Moons", case, "fit_time")),
            _number(run.get("Moons", case, "time_per_entry"), ".2f"),
        ]
        for case in GROUPS["Moons"]
    ]
    return _table(["Case", "Fit", "Nanoseconds per row and support vector"], rows)


def _timing(run: Run, group: str, case: str, step: str) -> list[str]:
    ratios = (_ratio(run.speedup(group, case, step, peer)) for peer in PEERS)
    return [_seconds(run.get(group, case, step)), *ratios]


def _table(header: list[str], rows: list[list[str]], n_labels: int = 1) -> str:
    alignment = ["---"] * n_labels + ["--:"] * (len(header) - n_labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignment, *rows])


def _mean(ratios: Iterable[float]) -> str:
    known = [ratio for ratio in ratios if not math.isnan(ratio)]
    return _ratio(geometric_mean(known)) if known else MISSING


def _ratio(value: float) -> str:
    return _number(value, ".0f" if value >= 10 else ".1f", "\N{MULTIPLICATION SIGN}")


def _seconds(value: float) -> str:
    if math.isnan(value):
        return MISSING
    scaled, unit = (value, "s") if value >= 1 else (value * 1e3, "ms")
    return f"{np.format_float_positional(scaled, 3, fractional=False, trim='-')} {unit}"


def _number(value: float, spec: str, unit: str = "") -> str:
    return MISSING if math.isnan(value) else f"{value:{spec}}{unit}"
