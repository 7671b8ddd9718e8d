import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from fastsvm._core.kernels.metric_kernel import MetricKernel
from fastsvm._core.simd import loops
from fastsvm._sharing import metric_table
from fastsvm._training.training_set import TrainingSet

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


@pytest.fixture
def tables(monkeypatch):
    """The number of rows that were added to a shared table, each time."""
    counts, extend = [], metric_table.extend_table

    def counted(kernel, rows, values, n_known, n_threads):
        if not isinstance(kernel, MetricKernel):  # which only copies a table to a larger one
            counts.append(len(rows) - n_known)
        extend(kernel, rows, values, n_known, n_threads)

    monkeypatch.setattr(metric_table, "extend_table", counted)
    return counts


@pytest.fixture
def starts(monkeypatch):
    """Whether each fit of a kernel estimator began at an earlier solution."""
    are_warm, starting_coef = [], TrainingSet.starting_coef

    def recorded(*arguments):
        coef = starting_coef(*arguments)
        are_warm.append(coef is not None)
        return coef

    monkeypatch.setattr(TrainingSet, "starting_coef", recorded)
    return are_warm
