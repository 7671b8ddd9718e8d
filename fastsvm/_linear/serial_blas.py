"""Keep BLAS on one thread while a solver runs.

The solvers make thousands of short BLAS calls. Its threads meet by spinning, so beside one other
busy process each call waits out a time slice, and a fit takes 30 to 100 times as long.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

# The limit is process-wide, so overlapping fits share it: the first sets it and the last lifts it.
_lock, _limit, _users = Lock(), ExitStack(), set[object]()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    user = object()
    try:
        with _lock:
            if not _users:
                _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            _users.add(user)
        yield
    finally:
        with _lock:
            _users.discard(user)
            if not _users:
                _limit.close()


def _forget_other_threads() -> None:
    global _lock
    _lock = Lock()
    _users.clear()
    _limit.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
