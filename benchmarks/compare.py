"""Run a group's cases, each library in a fresh process, and compare their answers."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
from cases import GROUPS, SKLEARN

Figures: TypeAlias = dict[str, Any]

MEASURE = Path(__file__).with_name("measure.py")
SAME_PREDICTION = 0.01  # for a regressor; different labels are at least 1 apart


def run_group(group: str) -> dict[tuple[str, str], Figures]:
    """The figures by case and library. Missing ones are explained under "skipped" or "failed"."""
    results = {}
    for name, case in GROUPS[group].items():
        runs = {library: _run_isolated(group, name, library) for library in case.libraries}
        reference = runs.get(SKLEARN, {}).get("answers")
        for library, figures in runs.items():
            answers = figures.pop("answers", None)
            if answers and reference:
                difference = np.abs(np.subtract(answers, reference))
                figures["agreement"] = float(np.mean(difference < SAME_PREDICTION))
                figures["largest_difference"] = float(difference.max())
            results[name, library] = figures
    return results


def _run_isolated(group: str, name: str, library: str) -> Figures:
    with TemporaryDirectory() as folder:
        output = Path(folder, "figures.json")
        command = [sys.executable, str(MEASURE), group, name, library, str(output)]
        limits = _thread_limits(GROUPS[group][name].threads)
        done = subprocess.run(command, capture_output=True, text=True, **limits)
        if done.returncode:
            return {"failed": f"exit status {done.returncode}\n{done.stderr}"}
        return json.loads(output.read_text())


def _thread_limits(threads: int | None) -> dict[str, Any]:
    if threads is None:
        return {}
    limits: dict[str, Any] = {"env": os.environ | {"OMP_NUM_THREADS": str(threads)}}
    if sys.platform == "linux":  # intelex's thread pool heeds only the affinity
        cores = sorted(os.sched_getaffinity(0))[:threads]
        limits["preexec_fn"] = partial(os.sched_setaffinity, 0, cores)
    return limits
