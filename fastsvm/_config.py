"""What this installation runs on."""

from importlib.metadata import version

from fastsvm._core.simd import loops
from fastsvm._runtime.threads import available_threads


def show_config() -> None:
    """Print the version, the vector instructions in use and the number of threads.

    The environment variable ``FASTSVM_SIMD`` forces an instruction set.
    ``OMP_NUM_THREADS`` and threadpoolctl govern the threads.

    Examples
    --------
    >>> import fastsvm
    >>> fastsvm.show_config()  # doctest: +ELLIPSIS
    fastsvm ...
    vector instructions: ...
    threads: ...
    """
    supported = ", ".join(loops.supported_instruction_sets())
    print(f"fastsvm {version('fastsvm')}")
    print(f"vector instructions: {loops.current_instruction_set()} (this CPU runs {supported})")
    print(f"threads: {available_threads()}")
