"""Our names and keywords against the real mpi4py's."""

import pytest

from conformance import names

pytestmark = pytest.mark.timeout(600)  # the first may have to install the oracle


@pytest.fixture(scope="module")
def surfaces():
    return names.theirs(), names.ours()


def test_no_public_name_is_absent(surfaces):
    assert {owner: absent for owner, (_, _, absent) in names.sort_out(*surfaces).items() if absent} == {}


def test_calls_take_the_same_keywords(surfaces):
    real, own = surfaces
    pairs = {
        f"{owner}.{name}": (own[owner][name]["parameters"], entry["parameters"])
        for owner, entries in real.items()
        for name, entry in entries.items()
        if entry.get("parameters") is not None and own[owner].get(name, {}).get("kind") == "call"
    }
    assert len(pairs) > 1000
    assert {name: pair for name, pair in pairs.items() if pair[0] != pair[1]} == {}


def test_the_table_in_the_docs_is_current(surfaces):
    assert names.PAGE.read_text() == names.page(*surfaces), "run `python -m conformance.names` in tests/"
