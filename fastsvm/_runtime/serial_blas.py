"""Keep BLAS on one thread while a solver runs.

The solvers make thousands of short BLAS calls. Its threads wait for each other by spinning, so
beside one other busy process each call loses a time slice, and a fit takes 30 to 100 times as long.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import LibController, ThreadpoolController

# OpenBLAS's buffer is 32 MiB in the wheels of NumPy and SciPy.
BUFFER_BYTES = 34 * 2**20

# The limit is process-wide, so overlapping fits share it: the first sets it and the last lifts it.
_lock = Lock()
_users: set[object] = set()
_usual_counts: dict[LibController, int] = {}


@contextmanager
def serial_blas() -> Iterator[None]:
    user = object()
    try:
        with _lock:
            if not _users:
                _impose_limit()
            _users.add(user)
            _claim_buffers()
        yield
    finally:
        with _lock:
            _users.discard(user)
            if not _users:
                _lift_limit()


@cache
def _claim_buffers() -> None:
    """Have the BLAS of NumPy and of SciPy take their buffers now, or raise MemoryError.

    OpenBLAS maps one on first use and keeps it. If that fails, it retries for ever or exits.
    """
    for factorise in (np.linalg.cholesky, lapack.dpotrf):
        np.empty(BUFFER_BYTES, np.uint8)  # freed at once, which leaves room for the buffer
        factorise(np.eye(2))


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _impose_limit() -> None:
    for library in _libraries():
        _usual_counts[library] = library.num_threads
        _set_threads(library, 1)


def _lift_limit() -> None:
    while _usual_counts:
        _set_threads(*_usual_counts.popitem())


def _set_threads(library: LibController, count: int) -> None:
    library.set_num_threads(count)
    # Newer releases of threadpoolctl ignore all other threads until this one lets go.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


def _forget_other_threads() -> None:
    global _lock
    _lock = Lock()
    _users.clear()
    _lift_limit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
