"""When a solver stops, and how several run side by side, watched and open to interruption."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from fastsvm._linear.cancellation import given_up, leave_if_given_up
from fastsvm._typing import Floats

# A solver runs on to this share of `tol` while each iteration still halves the gap: those digits
# are cheap, and the weights are only as accurate as the gap's square root.
AIM = 1e-2

# The gap is a difference of two long sums, so float64 cannot show a smaller one.
RESOLUTION = 1e-12

# What a solver yields at its start and after each iteration: weights and their relative duality
# gap. It ends when it can get no further.
Iterates: TypeAlias = Iterator[tuple[Floats, float]]


class Fit(NamedTuple):
    weights: Floats
    n_iter: int
    gap: float


class Supervisor:
    """Runs the problems of one fit to a tolerance, under one progress bar."""

    def __init__(self, tol: float, max_iter: int, verbose: bool) -> None:
        self.tol, self.max_iter = max(tol, RESOLUTION), max_iter
        self._bar = tqdm(unit="problem", miniters=0) if verbose else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def checkpoint(self, gap: float) -> None:
        """Show progress, and leave a worker thread whose fit has been given up."""
        leave_if_given_up()
        if self._bar is not None:
            self._bar.set_postfix_str(f"gap {gap:.1e}, tol {self.tol:.1e}", refresh=False)
            self._bar.update(0)

    def converge(self, iterates: Iterates, max_iter: int) -> Fit:
        """Follow a solver until it is done, stalls or has had `max_iter` iterations."""
        previous = np.inf
        for n_iter, (weights, gap) in enumerate(iterates):
            if not np.isfinite(gap):
                raise FloatingPointError("The objective has overflowed.")
            fit = Fit(weights, n_iter, gap)
            self.checkpoint(gap)
            is_slow = gap > previous / 2
            if gap <= self.tol * (1 if is_slow else AIM) or n_iter >= max_iter:
                break
            previous = gap
        return fit

    def run(self, solve: Callable[[int], Fit], n_problems: int, n_threads: int) -> list[Fit]:
        """[solve(0), solve(1), ...]. An error or Ctrl-C stops all at their next checkpoint."""

        def solve_quietly(problem: int) -> Fit:
            with np.errstate(all="ignore"):  # an overflow shows in the gap
                return solve(problem)

        if self._bar is not None:
            self._bar.reset(n_problems)
        fits, failed = [], Event()
        with ThreadPoolExecutor(n_threads, initializer=given_up.set, initargs=(failed,)) as pool:
            mapper = pool.map if min(n_threads, n_problems) > 1 else map
            try:
                for fit in mapper(solve_quietly, range(n_problems)):
                    fits.append(fit)
                    if self._bar is not None:
                        self._bar.update()
            except BaseException:
                failed.set()
                pool.shutdown(cancel_futures=True)
                raise
        return fits
