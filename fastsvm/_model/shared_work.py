"""How a search offers its fits and predictions the work that earlier ones have done."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from fastsvm._core.kernels.kernel import Kernel
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.gram import Gram
from fastsvm._model.record import DualStart
from fastsvm._typing import Data


class SharedWork(Protocol):
    """Kernel values and a solution that a search already has. X is as given, before validation."""

    start: DualStart | None  # a solution for the same rows

    def gram(self, X: Data, formula: Formula, cache_bytes: int) -> Gram | None:
        """The kernel matrix of X, if it is at hand or worth keeping within so many bytes."""

    def kernel_to(self, X: Data) -> Kernel | None:
        """The kernel from the last fit's training rows to X, if it is at hand."""


offered_work: ContextVar[SharedWork | None] = ContextVar("offered_work", default=None)


@contextmanager
def offering(work: SharedWork | None) -> Iterator[None]:
    """Within the block, this thread's fits and predictions may use the work."""
    token = offered_work.set(work)
    try:
        yield
    finally:
        offered_work.reset(token)
