"""Prints what pyproject.toml declares, one item to a line, so that CI keeps no second list.

pythons   the supported versions of Python, oldest first
build     the build requirements
tools     what the tests and the linters need
lowest    pip constraints that hold each build requirement and dependency at its lower bound
"""

import re
import sys
import tomllib
from pathlib import Path


def at_lower_bound(requirement: str) -> str:
    if ">=" not in requirement.partition(";")[0]:
        sys.exit(f"pyproject.toml gives no lower bound for {requirement}")
    return requirement.replace(">=", "==", 1)


declared = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project, build = declared["project"], declared["build-system"]["requires"]
match sys.argv[1:]:
    case ["pythons"]:
        items = re.findall(r"Python :: (3\.\d+)", " ".join(project["classifiers"]))
    case ["build"]:
        items = build
    case ["tools"]:
        extras = project["optional-dependencies"].values()
        items = [each for extra in extras for each in extra if not each.startswith("tagwire")]
    case ["lowest"]:
        items = [at_lower_bound(requirement) for requirement in build + project["dependencies"]]
    case _:
        sys.exit(__doc__)
print(*items, sep="\n")
