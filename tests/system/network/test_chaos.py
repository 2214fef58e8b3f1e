"""Each fault of the chaos run once. benchmarks/chaos.py runs it for as long as you like."""

import pytest

from system.network.chaos import Chaos


@pytest.mark.timeout(300)
def test_a_short_chaos_run(needs_namespaces, tmp_path):
    chaos = Chaos(tmp_path, pause=0.1, failure_timeout=6)
    chaos.run(seconds=0)
    assert chaos.counts["packets dropped"] and chaos.counts["connections reset"] and chaos.counts["messages checked"]
    assert len(chaos.trends) == 7
    # The others accept connections, and one whose reset was lost stays open for a minute: only a long run can judge.
    assert chaos.trends["worker host-0"].flat and chaos.trends["worker host-1"].flat, chaos.trends
