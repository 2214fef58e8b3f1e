"""Our names and keywords against the real mpi4py's."""

import pytest

from conformance import names

pytestmark = pytest.mark.timeout(600)  # the first may have to install the oracle


@pytest.fixture(scope="module")
def surfaces():
    return names.theirs(), names.ours()


def test_no_public_name_is_absent(surfaces):
    real, own = surfaces
    assert [f"{owner}.{name}" for owner in real for name in real[owner] if name not in own.get(owner, {})] == []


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
