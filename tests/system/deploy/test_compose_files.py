"""What can be checked of docker/ without an engine. docker/smoke-test.sh runs the real thing."""

import re
import shutil
import signal
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from support.paths import ROOT
from support.processes import Process

DOCKER = ROOT / "docker"
INIT = [sys.executable, DOCKER / "init.py"]


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.parametrize("command", ["test rules alerts.test.yaml", "check config prometheus.yaml"])
def test_promtool_accepts(command):
    Process(["promtool", *command.split()], cwd=DOCKER).wait().check()


def test_alerts_use_only_documented_metrics():
    used = set(re.findall(r"\btagwire_\w+", (DOCKER / "alerts.yaml").read_text()))
    documented = set(re.findall(r"\btagwire_\w+", (ROOT / "docs" / "metrics.md").read_text()))
    assert {name.removesuffix("_bucket") for name in used} <= documented


def test_no_container_depends_on_the_modes_of_the_clones_files():
    """Mounts and COPY both keep them, and under umask 077 the containers' users could not read such a file."""
    assert not re.findall(r"^\s*- \.\.?/.*", (DOCKER / "compose.yaml").read_text(), re.MULTILINE)
    for name in ("Dockerfile", "prometheus-rules.Dockerfile"):
        last_stage = (DOCKER / name).read_text().rpartition("\nFROM ")[2]
        copies = re.findall(r"^COPY .*", last_stage, re.MULTILINE)
        assert copies and all("--from=" in line for line in copies)


def test_the_pins_satisfy_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for file, needs in (
        ("requirements.txt", project["project"]["dependencies"]),
        ("build-requirements.txt", project["build-system"]["requires"]),
    ):
        pins = dict(re.findall(r"^([\w-]+)==(.+)$", (DOCKER / file).read_text(), re.MULTILINE))
        for need in map(Requirement, needs):
            assert pins[need.name.lower()] in need.specifier


@pytest.mark.parametrize(
    ("command", "status"), [(["sh", "-c", "exit 3"], 3), (["sh", "-c", "kill -9 $$"], 137), (["/nothing"], 127)]
)
def test_init_exits_as_its_command_does(command, status):
    Process([*INIT, *command]).wait().check(status)


def test_init_passes_signals_on():
    with Process([*INIT, "sh", "-c", "trap 'exit 42' TERM; echo ready; while :; do sleep 0.05; done"]) as init:
        init.wait_for("ready")
        init.signal(signal.SIGTERM)
        init.wait().check(42)
