"""Print the dependencies pinned to their lowest versions, and the test tools for pip to match."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
pins = [requirement.replace(">=", "==") for requirement in project["dependencies"] + extras["plot"]]
print(*pins, *extras["test"], sep="\n")
