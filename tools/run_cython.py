"""Translate several Cython modules to C in one process. src/meson.build calls it for each folder.

Cython takes about five times as long to start as to translate one of our modules, and Meson's own
rule would start it for each.

    run_cython.py PACKAGE OUTPUT_FOLDER SOURCE... -- CYTHON_OPTION...
"""

import filecmp
import sys
from pathlib import Path

from Cython.Compiler.Main import main as cython


def translate(source: Path, module: str, output: Path, options: list[str]) -> None:
    draft = output.with_suffix(".draft.c")
    sys.argv = ["cython", *options, "--module-name", module, "-o", str(draft), str(source)]
    cython(command_line=1)  # exits on an error
    if output.exists() and filecmp.cmp(draft, output, shallow=False):
        draft.unlink()  # an untouched file is not compiled again
    else:
        draft.replace(output)


if __name__ == "__main__":
    divider = sys.argv.index("--")
    (package, folder, *sources), options = sys.argv[1:divider], sys.argv[divider + 1 :]
    for source in map(Path, sources):
        translate(source, f"{package}.{source.stem}", Path(folder, f"{source.stem}.c"), options)
