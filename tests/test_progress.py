"""The bar advances within one problem, never recedes, and fits a terminal."""

import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from samples import data_for
from tqdm import tqdm

from fastsvm import SVC, SVR, LinearSVC, NuSVC, OneClassSVM
from fastsvm._dual import formulations
from fastsvm._dual.completion import underway
from fastsvm._dual.problems import PROGRESS
from fastsvm._runtime import progress
from fastsvm._runtime.progress import ProgressBar


@pytest.fixture
def frames(monkeypatch, capsys):
    """A function that returns every state of the bar so far."""
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(progress, "tqdm", partial(tqdm, mininterval=0))
    return lambda: capsys.readouterr().err.strip("\r\n").split("\r")


def percentages(frames):
    return [int(re.match(r" *(\d+)%", frame)[1]) for frame in frames]


def test_the_estimate_grows_with_the_steps_and_then_with_the_digits():
    problem = formulations.epsilon_regression(np.linspace(-1, 1, 1000), np.ones(1000), 1, 0.1, 1e-3)
    states = [(0, 0), (50, 4), (300, 5), (300, 0.1), (300, 1e-3), (10**9, 1e-9)]
    shares = [underway(problem, np.array([(0, n, 0, v)], PROGRESS)) for n, v in states]
    assert shares[0] == 0
    assert (np.diff(shares) > 0).all()
    assert shares[-1] < 1


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, OneClassSVM, LinearSVC])
def test_the_bar_of_a_single_problem_advances(estimator, frames):
    model = estimator(verbose=True)
    for n_rows in 4000 * 2 ** np.arange(6):  # until the fit lasts long enough to report
        model.fit(*data_for(model, n_rows, width=20, n_classes=2))
        shown = frames()
        if {*percentages(shown)} - {0, 100}:
            break
    else:
        pytest.fail("The bar showed nothing between 0% and 100%.")
    assert percentages(shown) == sorted(percentages(shown))
    assert percentages(shown)[-1] == 100
    assert max(map(len, shown)) < 80


@pytest.mark.parametrize("total", [1, 325])
def test_a_long_note_is_shown_whole(total, frames):
    note = "violation 1.0e-03 (tol 1e-03), 123,456 support vectors"
    with ProgressBar(total, "pair", is_shown=True) as bar:
        bar.advance(total, note)
    assert frames()[-1].endswith(note)


def test_an_estimate_neither_finishes_the_bar_nor_takes_it_back(frames):
    with ProgressBar(2, "pair", is_shown=True) as bar:
        for count, estimate in (0, 0.5), (0, 0.1), (1, 5), (1, 0):
            bar.advance(count, underway=estimate)
    assert percentages(frames()) == [0, 25, 25, 99, 100, 100]


def test_a_notebook_without_widgets_gets_no_warning():
    pytest.importorskip("IPython")
    code = """if True:
        import sys, types, IPython
        sys.modules.update({"ipykernel.zmqshell": types.ModuleType("shell"), "ipywidgets": None})
        import fastsvm
        fastsvm.SVC(verbose=True).fit([[0], [1]], [0, 1])
        print("control", file=sys.stderr)
        import tqdm.auto
    """
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=True)
    ours, control = done.stderr.split(b"control")
    assert b"Warning" not in ours
    assert b"TqdmWarning" in control  # so tqdm did take this for a notebook
