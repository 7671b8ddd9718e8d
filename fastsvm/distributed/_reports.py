"""The messages between the client and a problem's shards. None grows with the number of rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fastsvm._typing import Floats, Indices, Mask


class Extremes(NamedTuple):
    """Per side: the largest slope upward, and the smallest slope downward."""

    tops: Floats
    bottoms: Floats

    @classmethod
    def of(cls, up: Floats, down: Floats, sides: Indices) -> Self:
        is_on = np.equal.outer([0, 1], sides)
        tops = np.where(is_on, up, -np.inf).max(axis=1, initial=-np.inf)
        return cls(tops, np.where(is_on, down, np.inf).min(axis=1, initial=np.inf))

    def may_violate(self, up: Floats, down: Floats, sides: Indices) -> Mask:
        """Whether each variable is free, or could form a violating pair with an extreme."""
        return np.asarray((up >= self.bottoms[sides]) | (down <= self.tops[sides]))

    @property
    def violation(self) -> float:
        return float(np.maximum(self.tops - self.bottoms, 0).max())

    @property
    def middles(self) -> Floats:
        """Halfway between them. Where no variable can move one way, the other extreme."""
        ends = np.array(self)
        is_finite = np.isfinite(ends)
        return np.asarray(ends.sum(axis=0, where=is_finite) / is_finite.sum(axis=0).clip(1))


@dataclass(frozen=True)
class Request:
    """What the client tells the shards along with a task."""

    extremes: Extremes  # of all shards, at their last reports
    share: float  # of its variables, that a shard should offer for the next working set
    seed: int  # for choosing those
    float32: bool  # whether an update may use that precision
    shrink: bool  # whether to set aside, first of all, the variables that cannot violate


@dataclass(frozen=True)
class Proof:
    """A shard's part in the certificate. Arrays have an entry per side."""

    bounds: Extremes  # rounding included
    n_free: Indices
    free_slopes: Floats  # the mean slope of the free variables
    n_recomputed: int  # entries of the gradient, by this task


@dataclass(frozen=True)
class Report:
    """What the client learns of a shard after each task."""

    variables: Indices  # offered for the next working set, among them those of its extreme slopes
    gradient: Floats  # of those
    n_free: int
    n_active: int
    n_needed: int  # of the active variables, about so many would stay so after shrinking
    proof: Proof | None


def joint_proof(proofs: list[Proof], middles: Floats) -> tuple[Floats, Extremes, float]:
    """The whole problem's multipliers, its proved extremes, and its proved violation."""
    tops, bottoms = np.swapaxes([proof.bounds for proof in proofs], 0, 1)
    bounds = Extremes(tops.max(axis=0), bottoms.min(axis=0))
    counts = np.array([proof.n_free for proof in proofs])
    offsets = np.array([proof.free_slopes for proof in proofs]) - middles
    multipliers = middles + (counts * offsets).sum(axis=0) / counts.sum(axis=0).clip(1)
    widened = Extremes(
        np.maximum(bounds.tops, multipliers), np.minimum(bounds.bottoms, multipliers)
    )
    return multipliers, bounds, widened.violation
