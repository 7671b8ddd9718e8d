"""A batch of dual problems over one kernel, and their solutions. Each problem is

maximise    linear'b - epsilon |b|₁ - b'Kb / 2
subject to  lower ≤ b ≤ upper,  and a fixed sum of b on each of its one or two sides

A *side* is a range of variables with a sum of its own: NuSVC has one per class, NuSVR one per sign,
and the others just one.

The problems' variables lie end to end in flat arrays, so that thousands of class pairs cost no
more Python than one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from fastsvm._typing import Array, Floats, Indices

SUM_TOLERANCE = 1e-11  # the share of its terms by which docs/proof.md lets a fixed sum be off

# Progress in src/smo/status.pxd.
PROGRESS = np.dtype(
    [
        ("status", np.intp),
        ("n_steps", np.intp),
        ("n_support", np.intp),
        ("violation", np.float64),
        ("aim", np.float64),
        ("last_refining_step", np.intp),
        ("is_settled", np.intp),
        ("is_constant", np.intp),
    ],
    align=True,
)


@dataclass(frozen=True)
class Problems:
    """The data of the problems above. Arrays have an entry per variable, unless noted."""

    starts: Indices  # each problem's first variable, and then the number of variables
    splits: Indices  # where each problem's second side starts: at its end, if it has none
    rows: Indices  # each variable's row of the kernel matrix
    linear: Floats  # p, in the compiled solver and the manual
    lower: Floats
    upper: Floats
    totals: Floats  # per problem and side: the fixed sum
    epsilon: float  # the same for all problems
    tol: Floats  # per problem: the violation that must be proved

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def sizes(self) -> Indices:
        return self.starts[1:] - self.starts[:-1]

    def span(self, problem: int) -> slice:
        return slice(self.starts[problem], self.starts[problem + 1])

    def sides(self, problem: int) -> list[tuple[slice, float]]:
        """Each side's variables, counted from the problem's first, and their total."""
        start, stop = self.starts[problem : problem + 2]
        split, totals = self.splits[problem], self.totals[problem]
        sides = [(slice(0, split - start), totals[0]), (slice(split - start, None), totals[1])]
        return sides[: 1 + (split < stop)]

    def only(self, problem: int) -> Self:
        span, one = self.span(problem), slice(problem, problem + 1)
        return type(self)(
            np.array([0, span.stop - span.start]),
            self.splits[one] - span.start,
            self.rows[span],
            self.linear[span],
            self.lower[span],
            self.upper[span],
            self.totals[one],
            self.epsilon,
            self.tol[one],
        )


class Folds(NamedTuple):
    """The cross-validation of a batch. The solver fills in the last two fields."""

    numbers: Indices  # per variable: its fold, or -1 if it is never held out
    shares: Floats  # per problem and fold: the factor on the sides' totals
    stretches: Floats  # per problem, fold and class: the factor on the kept variables' bounds
    tightest: float  # a fold's tolerance lies between these multiples of its problem's aim
    loosest: float
    held_out: Floats  # per variable: its entry of Kb, for the b that was solved without its fold
    multipliers: Floats  # per problem, fold and side; NaN until that fold is solved


class Resumption(NamedTuple):
    """The state in which problems with the same K and `linear` ended, whatever their bounds."""

    coef: Floats
    gradient: Floats
    error: Floats
    factor: float  # by which to multiply the coefficients first


# Where to start: from nothing, from a guess at the coefficients, or from an earlier state.
Start: TypeAlias = Floats | Resumption | None


@dataclass(frozen=True)
class Solutions:
    """The state of each problem. Arrays have an entry per variable, unless noted."""

    coef: Floats  # b
    gradient: Floats  # linear - Kb
    error: Floats  # a bound on the gradient's error
    multipliers: Floats  # per problem and side: its free variables' common slope, LIBSVM's -rho
    tops: Floats  # per problem and side: a proved bound on the slopes upward
    progress: Array  # per problem, of dtype PROGRESS
    # For a linear kernel, by problem: the weight vector w, where computing it as X'b would lose too
    # many digits. It comes from the interior-point method.
    primal: dict[int, Floats]

    @classmethod
    def starting_at(cls, problems: Problems, start: Start) -> Self:
        n_variables, progress = len(problems.rows), np.zeros(len(problems), PROGRESS)
        progress["aim"] = problems.tol
        if isinstance(start, Resumption):
            coef, gradient, error = start.coef.copy(), start.gradient.copy(), start.error.copy()
        else:
            coef = np.zeros(n_variables) if start is None else start
            gradient, error = np.zeros((2, n_variables))
        return cls(
            coef,
            gradient,
            error,
            np.zeros((len(problems), 2)),
            np.zeros((len(problems), 2)),
            progress,
            primal={},
        )

    def check_finite(self) -> None:
        if not (np.isfinite(self.gradient).all() and np.isfinite(self.multipliers).all()):
            raise ValueError(
                "The dual coefficients or intercepts are not finite: they overflow float64. "
                "Lower C, or scale X and y, for example with StandardScaler."
            )


class Settings(NamedTuple):
    """The user's `cache_size`, `shrinking`, `max_iter` and `tol`, in the solver's units."""

    cache_bytes: int
    shrinking: bool
    max_steps: int  # per problem
    relative_tol: float  # per unit of the decisions (see src/smo/tolerance.pyx), or infinity


class Run(NamedTuple):
    """One call of the compiled solver."""

    pending: Indices  # the problems to work on, the largest first
    step_limits: Indices  # per problem: the count of steps at which it stops
    coef_limit: float  # a coefficient of this size stands for infinity
    gradient_known: bool  # whether the solutions' gradient and errors belong to their coefficients
    factor: float  # by which to multiply the coefficients first
    rescale: bool  # whether then to go on to their best multiple
    float32: bool  # whether to try that precision first
    n_threads: int
    order: Indices | None  # in which to hold each problem's variables, if not as given
