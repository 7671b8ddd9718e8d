"""Run a Python program with fastsvm's estimators in the place of those in sklearn.svm.

usage: python -m fastsvm script.py [argument ...]
       python -m fastsvm -m module [argument ...]
"""

import os
import pkgutil
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from fastsvm import patch_sklearn


def main() -> None:
    # Not argparse, which would interpret some of the program's own arguments.
    match sys.argv[1:]:
        case ["-h" | "--help", *_]:
            print(__doc__, end="")
        case ["-m", module, *arguments]:
            run_module(module, arguments)
        case [script, *arguments] if not script.startswith("-"):
            run_script(script, arguments)
        case _:
            fail(f"expected a script, or -m and a module.\n\n{__doc__}".rstrip())


def run_module(name: str, arguments: list[str]) -> None:
    sys.argv[:] = ["-m", *arguments]
    patch_sklearn()
    if not name or name.startswith(".") or find_spec(name.partition(".")[0]) is None:
        fail(f"no module named {name!r}", status=1)
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def run_script(script: str, arguments: list[str]) -> None:
    sys.argv[:] = [script, *arguments]
    patch_sklearn()
    if not sys.flags.safe_path:
        del sys.path[0]  # the working folder, which is there only because of `-m fastsvm`
    if pkgutil.get_importer(script) is not None:  # a folder or a zip file with a __main__.py
        runpy.run_path(script, run_name="__main__")
        return
    try:
        source = Path(script).read_bytes()
    except OSError as error:
        fail(f"cannot open {script!r}: {error.strerror}")
    if not sys.flags.safe_path:
        sys.path.insert(0, str(Path(script).resolve().parent))
    # Not runpy, whose __file__ is relative, and whose __main__ is gone before threads and exit
    # handlers have finished with it.
    program = sys.modules["__main__"] = ModuleType("__main__")
    program.__file__ = os.path.abspath(script)
    exec(compile(source, program.__file__, "exec"), vars(program))


def fail(message: str, status: int = 2) -> NoReturn:
    """Exit with the status that Python itself gives for the same mistake."""
    print(f"python -m fastsvm: {message}", file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()
