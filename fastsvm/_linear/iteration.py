"""How the problems of one fit run side by side, watched and open to interruption."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock
from typing import NamedTuple, Self

import numpy as np
from tqdm.auto import tqdm

from fastsvm._linear.cancellation import given_up, leave_if_given_up
from fastsvm._typing import Floats

# The duality gap is a difference of two rounded sums, so float64 cannot prove a much smaller one.
RESOLUTION = 1e-12


class Fit(NamedTuple):
    w: Floats  # one row for each output
    n_iter: int
    duality_gap: float


class Supervisor:
    """Runs the problems of one fit, each to `tol` or `max_iter`, under one progress bar."""

    def __init__(self, tol: float, max_iter: int, verbose: bool) -> None:
        self.tol, self.max_iter = max(tol, RESOLUTION), min(max_iter, np.iinfo(np.intp).max)
        self._bar = tqdm(unit="problem", miniters=0) if verbose else None
        self._counting = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def checkpoint(self, duality_gap: float) -> None:
        """Show progress, and leave a worker thread whose fit has been given up."""
        leave_if_given_up()
        if self._bar is not None:
            self._bar.set_postfix_str(f"gap {duality_gap:.1e}, tol {self.tol:.1e}", refresh=False)
            self._bar.update(0)

    def run(self, solve: Callable[[int], Fit], n_problems: int, n_threads: int) -> list[Fit]:
        """[solve(0), solve(1), ...]. An error or Ctrl-C stops all at their next checkpoint."""

        def solve_and_count(problem: int) -> Fit:
            fit = solve(problem)
            if self._bar is not None:
                with self._counting:
                    self._bar.update()
            return fit

        if self._bar is not None:
            self._bar.reset(n_problems)
        if n_threads == 1:
            return list(map(solve_and_count, range(n_problems)))
        failed = Event()
        with ThreadPoolExecutor(n_threads, initializer=given_up.set, initargs=(failed,)) as pool:
            try:
                return list(pool.map(solve_and_count, range(n_problems)))
            except BaseException:
                failed.set()
                pool.shutdown(cancel_futures=True)
                raise
