"""scikit-learn's own tests of sklearn.svm, as installed, pass with fastsvm's classes."""

import os
import re
import subprocess
import sys
from pathlib import Path


def test_the_installed_tests_pass(tmp_path):
    plugins = ["-p", "as_sklearn", "-p", "no:cacheprovider"]
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *plugins, "--pyargs", "sklearn.svm.tests"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 150
