import json
import sys

import pytest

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
