"""Each method reaches the minimum by itself, within the memory bound and open to interruption."""

import os
import subprocess
import sys
import threading
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from fastsvm import LinearSVC, LinearSVR
from fastsvm._core.linear.cholesky import factorise, kernel_matrix, weighted_gram
from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.runtime.thread_team import check_cancelled
from fastsvm._core.runtime.work_meter import WorkMeter
from fastsvm._linear import methods
from fastsvm._linear.design import Design
from fastsvm._linear.supervisor import Supervisor

PIECEWISE_LINEAR = [
    LinearSVC(loss="hinge"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(epsilon=0.2),
]


def data(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, np.argmax(X[:, :3] + rng.normal(size=(n_rows, 3)), axis=1)


class GivesUp:
    def __init__(self, *arguments):
        pass

    def run(self, *arguments):
        return False


@pytest.mark.parametrize("model", [LinearSVC(), *PIECEWISE_LINEAR], ids=repr)
@pytest.mark.parametrize("shape", [(120, 8), (30, 60)])
@pytest.mark.parametrize("method", ["descent", "factors", "conjugate gradients", "interior point"])
def test_each_method_alone(model, shape, method, monkeypatch):
    if method == "interior point" and model not in PIECEWISE_LINEAR:
        pytest.skip("it does not take a squared loss")
    X, y = data(*shape)
    model, weights = clone(model).set_params(tol=1e-8, random_state=0), np.arange(len(y)) % 3
    usual = clone(model).fit(X, y, weights)
    if method != "descent":
        monkeypatch.setattr(methods, "IntervalDescent", GivesUp)
        monkeypatch.setattr(methods, "CrammerSingerDescent", GivesUp)
    if method in ("descent", "interior point"):
        monkeypatch.setattr(methods, "Newton", GivesUp)
    if method != "interior point":
        monkeypatch.setattr(methods, "PATH_MATRICES", 10**12)
        monkeypatch.setattr(methods, "_joint_path", lambda *_: methods.NO_LAST_RESORT)
    if method == "conjugate gradients":
        monkeypatch.setattr(Design, "max_order", lambda *_: 0)
    assert_allclose(model.fit(X, y, weights).coef_, usual.coef_, atol=2e-3)


def test_short_noisy_texts_converge_under_a_large_C():
    rng = np.random.default_rng(0)
    words, rows = rng.zipf(1.3, (1500, 8)) % 1000, np.arange(1500).repeat(8)
    X = normalize(sp.csr_array((np.ones(words.size), (rows, words.ravel()))))
    model = LinearSVC(loss="hinge", C=1000, random_state=0).fit(X, rng.integers(2, size=1500))
    assert model.n_iter_ < model.max_iter


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int8])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("cutoff", [0, 2])
def test_products_and_factors(dtype, container, cutoff):
    X, y = data(300, 200)
    X = (10 * X * (cutoff < X)).astype(dtype)
    A, design, meter = np.c_[X, np.full(300, 2.0)], DesignMatrix(container(X), 2), WorkMeter(list)
    assert_allclose(design.times(A[0], meter), A @ A[0])
    assert_allclose(design.transposed_times(1.0 * y, meter), y @ A)
    assert_allclose(np.triu(kernel_matrix(design, meter)), np.triu(A @ A.T))
    matrix, expected = weighted_gram(design, 1.0 * y, meter), (A.T * y) @ A
    factorise(matrix, meter)
    assert_allclose(np.tril(matrix) @ np.tril(matrix).T, expected, atol=1e-6)


def test_a_failure_stops_the_other_workers_inside_a_product():
    X, started = DesignMatrix(data(100, 8)[0]), threading.Event()

    def solve(problem):
        if problem == 0:
            started.wait()
            raise MemoryError
        started.set()
        meter = WorkMeter(check_cancelled)
        while True:
            weighted_gram(X, np.ones(100), meter)

    with pytest.raises(MemoryError):
        Supervisor(1e-4, 1, verbose=False).run(solve, n_problems=2, n_threads=2)


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVC(penalty="l1")], ids=repr)
@pytest.mark.parametrize("form", ["bytes", "float32", "sparse float32"])
def test_memory_bound(model, form):
    X = np.random.default_rng(0).integers(255, size=(60_000, 250), dtype=np.uint8)
    y = X[:, 0] > X[:, 1]
    if form != "bytes":
        X = X.astype(np.float32) if form == "float32" else sp.csr_array(X * (X > 127), dtype="f4")
    size = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clone(model).set_params(max_iter=3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 64 * 2**20 + 2 * size + 200 * len(y)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer needs vast address space")
def test_no_room_for_the_blas_buffer_is_a_memory_error():
    code = """if True:
        import resource, numpy as np, fastsvm
        X = np.random.default_rng(0).normal(size=(500, 100))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**24, used + 2**24))
        try:
            fastsvm.LinearSVC().fit(X + 9, X[:, 0] > 0)
        except MemoryError:
            print("refused")
    """
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "refused\n"


@pytest.mark.parametrize("seed", range(3))
def test_l1_converges_on_nearly_parallel_columns(seed):
    X, _ = data(300, 100)
    model = LinearSVC(penalty="l1", C=1e4, fit_intercept=False, random_state=seed, max_iter=200)
    assert model.fit(X + 1000, X[:, seed] > 0).n_iter_ < model.max_iter


def test_word_counts_under_a_large_C_are_left_to_coordinate_descent(monkeypatch):
    rng = np.random.default_rng(0)
    words, rows = rng.zipf(1.2, (1500, 15)) % 20_000, np.arange(1500).repeat(15)
    X = sp.csr_array((np.ones(words.size), (rows, words.ravel())))
    monkeypatch.setattr(methods, "Newton", lambda *_: pytest.fail("Newton's method took over"))
    LinearSVC(C=10, random_state=0).fit(X, rng.integers(2, size=1500))
