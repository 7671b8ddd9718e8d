"""One exact fit across a Dask cluster. It needs the ``distributed`` extra."""

try:
    import distributed as _distributed  # noqa: F401
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError(
        'fastsvm.distributed needs Dask: pip install "dask[distributed]"', name=_error.name
    ) from _error

from fastsvm.distributed._fit import fit

__all__ = ["fit"]
