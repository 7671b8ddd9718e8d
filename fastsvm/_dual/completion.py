"""Estimates how much of a running problem's work is done, for the progress bar.

SMO has two phases. While it gathers its support vectors, the violation hardly moves, and only the
steps show progress. Afterwards the violation gains digits at a roughly even pace.
"""

import numpy as np

from fastsvm._core.smo.status import Status
from fastsvm._dual.problems import Problems
from fastsvm._runtime.progress import share_of_digits
from fastsvm._typing import Array

# The first phase usually takes this share of the time, and is half over after this many steps per
# variable.
GATHERING_SHARE, HALFWAY_STEPS = 0.7, 0.15
# Shrinking reaches `tol` on the active variables before the others have been checked, so the
# violation alone never accounts for more than this share of the rest.
DIGITS_SHARE = 0.9


def underway(problems: Problems, progress: Array) -> float:
    """The sum of the finished shares of the problems that have begun, but are not yet optimal."""
    first_violations = np.maximum.reduceat(problems.linear, problems.starts[:-1])
    first_violations -= np.minimum.reduceat(problems.linear, problems.starts[:-1])
    first_violations[first_violations == 0] = 1  # without targets, slopes are of about this size
    steps, violations = progress["n_steps"], progress["violation"]
    gathered = steps / (steps + HALFWAY_STEPS * problems.sizes)
    digits = share_of_digits(first_violations, violations, problems.tol) * (violations > 0)
    shares = 1 - (1 - GATHERING_SHARE * gathered) * (1 - DIGITS_SHARE * digits)
    return float(shares[progress["status"] != Status.OPTIMAL].sum())
