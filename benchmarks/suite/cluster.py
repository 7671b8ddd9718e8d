"""A fit on two one-thread Dask workers, against a local fit with two threads."""

from collections.abc import Callable
from typing import Any, TypeAlias

from on_cluster import CASES, run_cases

Results: TypeAlias = dict[str, dict[str, float]]


def tracker(figure: str, unit: str) -> Callable[..., float]:
    def track(self: Any, results: Results, case: str) -> float:
        return results[case][figure]

    track.unit = unit  # type: ignore[attr-defined]
    return track


class Cluster:
    params, param_names = [list(CASES)], ("case",)
    timeout = 3600
    version = "1"  # raise it when a case changes, so that asv drops the earlier results

    track_fit_time = tracker("cluster_time", "seconds")
    track_time_ratio = tracker("time_ratio", "times the local fit")
    track_serial_share = tracker("serial_share", "share")
    track_rounds = tracker("rounds", "rounds")
    track_bytes_sent = tracker("bytes_sent", "bytes")
    track_largest_difference = tracker("largest_difference", "decision")

    def setup_cache(self) -> Results:
        return run_cases()
