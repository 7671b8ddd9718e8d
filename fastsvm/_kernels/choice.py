"""The kernel that the user chose."""

from typing import NamedTuple

from fastsvm._kernels.callables import KernelFunction
from fastsvm._kernels.formulas import FORMULAS, Formula


def is_built_in(kernel: str | KernelFunction) -> bool:
    """Whether fastsvm computes this kernel's values itself."""
    return not callable(kernel) and kernel != "precomputed"


class KernelChoice(NamedTuple):
    """The estimators' parameters of these names, with `gamma` as a number."""

    kernel: str | KernelFunction
    gamma: float
    degree: int
    coef0: float

    @property
    def formula(self) -> Formula | None:
        """None for a precomputed or callable kernel."""
        if callable(self.kernel) or self.kernel == "precomputed":
            return None
        return FORMULAS[self.kernel](self.gamma, float(self.coef0), int(self.degree))
