import json
import re
import runpy
import sys

import pytest

from conformance import names
from support.paths import ROOT
from support.processes import tagwire

COMPARISON = ROOT / "benchmarks/comparison"


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(COMPARISON)
    yield __import__("tables")
    del sys.modules["tables"]


def test_the_pages_show_the_committed_results(tables):
    pages = tables.pages(json.loads((COMPARISON / "results.json").read_text()))
    assert pages
    for name, blocks in pages.items():
        page = (ROOT / "docs" / name).read_text()
        assert tables.fill(page, blocks) == page


def test_a_verdict_is_against_the_best_peer_that_finished_and_a_loss_is_bold(tables):
    def against(**costs):
        return tables.Row("", "", costs).against("ours", ["first", "second"]).replace(tables.TIMES, "x")

    assert against(ours=2, first=1, second=8) == "**2.0x slower**"
    assert against(ours=2, second=8) == "4.0x faster"
    assert against(ours=1.1, first=1) == against(ours=1, first=1.1) == "level"
    assert against(ours=1) == ""


@pytest.mark.parametrize("api", ["mpi", "native"])
def test_the_measuring_program_still_runs(api):
    result = tagwire("run", "-n", 2, COMPARISON / "programs/pair.py", api, 8, check=True)
    assert [json.loads(line.removeprefix("figure "))[:2] for line in result.lines] == [
        ["latency", "8"],
        ["bandwidth", "8"],
    ]


@pytest.mark.parametrize(
    ("flags", "program"), [([], ["conjugate_gradient.py", 16, 3]), (["--workers", 2], ["levels.py", 8])], ids=str
)
def test_a_program_that_checks_its_own_results_still_runs(flags, program):
    assert tagwire("run", "-n", 3, *flags, COMPARISON / "programs" / program[0], *program[1:], check=True).lines


def test_every_public_call_is_timed():
    table = runpy.run_path(COMPARISON / "programs/call_table.py")
    statements = " ".join(text for group in table["GROUPS"].values() for _, *texts in group() for text in texts)
    calls = {
        name
        for owner, entries in names.ours().items()
        for name, entry in entries.items()
        if owner.startswith("MPI") and entry["kind"] == "call" and not hasattr(0, name) and not hasattr(OSError, name)
    }
    assert len(calls) > 300
    assert calls - set(re.findall(r"\.(\w+)", statements)) == table["UNTIMED"]


@pytest.mark.parametrize("group", ["partitioned", "faults", "sessions"])
def test_the_timed_calls_still_run(group):
    assert tagwire("run", "-n", 2, COMPARISON / "programs/calls.py", group, check=True).lines


def test_the_tuning_page_shows_the_table_with_a_measurement_for_each_value(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    tuning = runpy.run_path(ROOT / "benchmarks/tuning.py")
    assert tuning["page"](tuning["recorded"]()) == tuning["PAGE"].read_text()
    assert sorted(name for *_, listed in tuning["WORK"].values() for name in listed.split()) == sorted(tuning["TABLE"])
