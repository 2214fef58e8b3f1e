"""Everything that names the supported versions of Python agrees with pyproject.toml's classifiers."""

import re
import sys
import tomllib

from packaging.requirements import Requirement

from support.paths import ROOT
from support.processes import Process

DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text())


def declared(what):
    return Process([sys.executable, ROOT / ".ci/declared.py", what]).wait().check().lines


def test_every_supported_python_is_tested_and_gets_a_wheel():
    versions = declared("pythons")
    assert DECLARED["project"]["requires-python"] == f">={versions[0]}"
    assert DECLARED["tool"]["cibuildwheel"]["build"] == [f"cp{each.replace('.', '')}-manylinux_*" for each in versions]
    [matrix] = re.findall(r"python: \[(.*)\]", (ROOT / ".github/workflows/ci.yml").read_text())
    assert re.findall(r"[\d.]+", matrix) == versions
    assert f"Python {versions[0]} to {versions[-1]}" in (ROOT / "README.md").read_text()


def test_ci_holds_every_requirement_at_its_lower_bound():
    needs = map(Requirement, DECLARED["build-system"]["requires"] + DECLARED["project"]["dependencies"])
    bounds = [f"{need.name}=={each.version}" for need in needs for each in need.specifier if each.operator == ">="]
    assert declared("lowest") == bounds
