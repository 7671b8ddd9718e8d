import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from fastsvm._core import loops

matplotlib.use("agg")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(params=loops.supported_levels())
def level(request):
    """Runs a test once for each level of vector instructions that this CPU has."""
    before = loops.current_level()
    loops.use_level(request.param)
    yield request.param
    loops.use_level(before)
