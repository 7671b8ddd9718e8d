"""How many threads a call may use."""

import os
from functools import cache

from joblib import cpu_count

from fastsvm._core import costs
from fastsvm._core.runtime import thread_team

_usable_cores = cache(cpu_count)  # it reads several files, which would slow a small fit

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=thread_team.prepare_for_fork, after_in_child=thread_team.continue_in_child
    )


def available_threads() -> int:
    """OpenMP's limit, and no more than this process's cores unless OMP_NUM_THREADS asks for it."""
    limit = thread_team.max_threads()
    return limit if os.environ.get("OMP_NUM_THREADS") else min(limit, int(_usable_cores()))


def threads_for(cycles: float) -> int:
    """The threads worth waking for so much work."""
    return int(min(available_threads(), 1 + cycles / costs.THREAD_START))
