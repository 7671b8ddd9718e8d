import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from fastsvm._core.simd import loops

matplotlib.use("agg")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(params=loops.supported_instruction_sets())
def instruction_set(request):
    """Runs a test once for each instruction set that this CPU has."""
    before = loops.current_instruction_set()
    loops.use_instruction_set(request.param)
    yield request.param
    loops.use_instruction_set(before)
