"""A failure in watching a job costs the one report. The failures are planted in a real launcher, or in its ranks."""

import sys

import msgspec
import pytest

from support.jobs import write_program
from support.processes import Process
from tagwire_common.statuses import DEADLOCK, TIMEOUT
from tagwire_worker.ranks.inspection import within
from unit.diagnosis.building import blocked, live, numbered, receive

LAUNCHER = """
import importlib, sys
from tagwire_cli.main import main

module, path = sys.argv.pop(1).split(":")
failures = int(sys.argv.pop(1))
*owners, name = path.split(".")
owner = importlib.import_module(module)
for each in owners:
    owner = getattr(owner, each)

def failing(*arguments, original=getattr(owner, name), **options):
    global failures
    failures -= 1
    if failures >= 0:
        raise LookupError("planted")
    return original(*arguments, **options)

setattr(owner, name, failing)
main()
"""
STUCK = "import tagwire\ncomm = tagwire.world()\ncomm.recv(1 - comm.rank)"


def launch(tmp_path, target, failures, source, *flags):
    command = ["run", "-n", 2, *flags, write_program(tmp_path, source)]
    with Process([sys.executable, "-c", LAUNCHER, target, failures, *command]) as process:
        result = process.wait()
    assert result.stderr.count("LookupError: planted") == 1, result
    return result


@pytest.mark.parametrize(
    "target",
    [
        "tagwire_broker.diagnosis:diagnose",
        "tagwire_broker.diagnosis:worth_inspecting",
        "tagwire_broker.core.archive:Archive.measured",
        "tagwire_broker.reports.trace:TraceWriter.add",
        "tagwire_worker.ranks.rank:Rank.snapshot",
    ],
)
def test_a_later_round_still_finds_the_deadlock(tmp_path, target):
    result = launch(tmp_path, target, 2, STUCK, "--trace", tmp_path / "trace.json").check(DEADLOCK)
    assert "Deadlock: receive cycle" in result.stderr


@pytest.mark.parametrize("target", ["diagnose", "render"])
def test_a_timeout_needs_no_report(tmp_path, target):
    flags = ["--timeout", 2]
    result = launch(tmp_path, f"tagwire_broker.diagnosis:{target}", 1000, "import time; time.sleep(600)", *flags)
    assert "timed out after 2 s" in result.check(TIMEOUT).stderr


def test_a_job_succeeds_without_its_list_of_unreceived_messages(tmp_path):
    launch(tmp_path, "tagwire_broker.diagnosis:never_received", 1, "import tagwire; tagwire.world()").check()


def test_a_report_that_the_worker_cannot_read_leaves_its_rank_connected(run_job):
    source = """
        import tagwire
        from tagwire_common.protocol import control
        from tagwire._rank import process
        comm = tagwire.world()
        process._process.membership._writer.write(control.frame(control.Report(1, "no view")))
        print(comm.agree(1))  # The vote follows the report, and its answer needs the connection.
    """
    result = run_job(source, 2)
    assert result.lines == ["1", "1"]
    assert "could not read a rank's report" in result.stderr


def test_a_view_that_was_lost_is_asked_for_again(run_job):
    source = """
        import msgspec, tagwire
        from tagwire._rank import inspection
        comm = tagwire.world()

        def spoilt(taken, describe=inspection._describe):
            inspection._describe = describe
            print("spoilt", flush=True)
            return msgspec.structs.replace(describe(taken), threads="none")

        inspection._describe = spoilt
        comm.recv(1 - comm.rank)
    """
    assert run_job(source, 2, check=False).check(DEADLOCK).lines == ["spoilt"] * 2


def test_a_snapshot_that_the_link_could_not_carry_loses_its_largest_views_first():
    snapshots = numbered([live(), blocked(*(receive(0, tag) for tag in range(500))), live()])
    small, large, _ = (len(msgspec.msgpack.encode(each)) for each in snapshots)
    assert within(snapshots, 2 * small + large) == snapshots
    assert [each.view is None for each in within(snapshots, 2 * small + large - 1)] == [False, True, False]
    assert [(each.rank, each.view) for each in within(snapshots, small)] == [(0, None)]
