"""Read what asv stored."""

import json
import math
from ast import literal_eval
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

from cases import OURS


@dataclass(frozen=True)
class Run:
    # By group, case, figure, and the group's second parameter, which is mostly the library.
    figures: dict[tuple[str, str, str, str], float]
    machine: dict[str, str]
    commit: str

    @classmethod
    def latest(cls, folder: Path) -> Self:
        files = [path for path in folder.glob("*/*.json") if path.name != "machine.json"]
        if not files:
            raise FileNotFoundError(f"No results in {folder}. Run asv with --set-commit-hash.")
        stored = json.loads(max(files, key=lambda path: path.stat().st_mtime).read_text())
        figures = {}
        for benchmark, columns in stored["results"].items():
            *_, group, method = benchmark.split(".")
            record = dict(zip(stored["result_columns"], columns, strict=False))
            values = record["result"] or []  # None where every case failed
            for params, value in zip(product(*record["params"]), values, strict=False):
                case, library, *_ = (*(str(literal_eval(param)) for param in params), OURS)
                if value is not None:
                    figures[group, case, method.removeprefix("track_"), library] = value
        return cls(figures, stored["params"], stored["commit_hash"])

    def get(self, group: str, case: str, figure: str, library: str = OURS) -> float:
        """NaN for what was not measured."""
        return self.figures.get((group, case, figure, library), math.nan)

    def cases(self, group: str) -> list[str]:
        return list(dict.fromkeys(key[1] for key in self.figures if key[0] == group))

    def has(self, group: str, case: str) -> bool:
        return not math.isnan(self.get(group, case, "fit_time"))

    def speedup(self, group: str, case: str, figure: str, peer: str) -> float:
        return self.get(group, case, figure, peer) / self.get(group, case, figure)
