"""How many threads a call may use."""

from joblib import cpu_count


def available_threads() -> int:
    """The cores that this process may use."""
    return int(cpu_count())
