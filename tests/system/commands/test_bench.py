import signal

import pytest

from support.processes import TAGWIRE, Process, free_port, tagwire, wait_until
from tagwire_broker.api.models import Worker
from tagwire_cli.bench.jobs import ranks_to_span

QUICK = ("--seconds", "0.01")


def test_the_table_has_a_row_for_each_size_and_names_the_transport(tmp_path):
    (tmp_path / "statistics.py").write_text("raise SystemExit('a file of the user was imported')")
    result = tagwire("bench", "--sizes", "0,65535,64K", *QUICK, cwd=tmp_path, check=True)
    assert result.lines[0] == "Two ranks on this machine, through shared memory."
    rows = [line.split() for line in result.lines if line.startswith(" ") and "SIZE" not in line]
    assert [row[:2] for row in rows] == [["0", "B"], ["65535", "B"], ["64", "KiB"]]
    assert all(len(row) == 5 for row in rows)
    assert result.stderr == ""


def test_json_holds_figures_that_agree_with_each_other(transport):
    flags = ("--sizes", "8,8M", "--window", "4", "--transport", transport, "--eager-limit", "0", "--json")
    report = tagwire("bench", *flags, *QUICK, check=True).json()
    assert report["transport"] == {"auto": "shm", "zmq": "zmq"}[transport]
    assert (report["encrypted"], report["workers"]) == (False, [])
    assert [(row["bytes"], row["window"]) for row in report["results"]] == [(8, 4), (8 << 20, 2)]
    for row in report["results"]:
        assert row["latency_seconds"] > 0
        assert row["bytes_per_second"] == pytest.approx(row["bytes"] * row["messages_per_second"])


def test_on_a_cluster_it_crosses_two_workers(cluster):
    report = cluster.json("bench", "--cluster", "--sizes", "1K", *QUICK)
    assert (report["transport"], sorted(report["workers"])) == ("zmq", ["worker-0", "worker-1"])
    job = cluster.json("jobs")[0]
    with cluster.client() as client:
        sample_totals = client.metrics(job["id"]).totals
    assert sample_totals["messages.sent.eager.zmq"] > 0
    assert not sample_totals.get("messages.sent.eager.shm")


def test_a_cluster_needs_two_slots_and_one_worker_will_do(make_cluster):
    cluster = make_cluster(workers=0)
    assert "needs two slots" in cluster.cli("bench", "--cluster", check=False).check(125).stderr
    cluster.start_worker()
    result = cluster.cli("bench", "--broker", cluster.address, "--sizes", "8", *QUICK)
    assert result.lines[0] == "Two ranks on worker worker-0, through shared memory."


@pytest.mark.parametrize(
    ("slots_and_free", "ranks"),
    [([(8, 8)], 2), ([(1, 1), (1, 1)], 2), ([(8, 8), (2, 2)], 9), ([(8, 3), (8, 1)], 4), ([(8, 8), (4, 0)], 9)],
)
def test_the_job_is_just_too_large_for_one_worker(slots_and_free, ranks):
    workers = [Worker(id="", name="", state="up", host="", slots=slots, free=free) for slots, free in slots_and_free]
    leaving = Worker(id="", name="", state="draining", host="", slots=64, free=0)
    assert ranks_to_span([*workers, leaving]) == ranks


def test_ctrl_c_cancels_the_job_on_the_cluster(cluster):
    command = cluster.spawn("bench", "--cluster", "--seconds", "600")
    command.wait_for("SIZE")
    command.signal(signal.SIGINT)
    command.wait().check(130)
    wait_until(lambda: cluster.json("jobs")[0]["state"] == "cancelled")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_rank_behind(number):
    with Process([TAGWIRE, "bench", "--seconds", "600"]) as command:
        command.wait_for("SIZE")
        command.signal(number)
        assert "Traceback" not in command.wait().check(130).stderr


def test_a_run_that_is_cut_short_prints_no_json():
    result = tagwire("bench", "--seconds", "600", "--timeout", "1", "--json").check(124)
    assert result.stdout == ""


@pytest.mark.parametrize("streaming", [False, True])
def test_a_byte_that_did_not_arrive_fails_the_run(run_job, streaming):
    source = f"""
        import tagwire
        from tagwire_cli.bench.program import Exchange

        class Lossy:
            def __getattr__(self, name):
                return getattr(tagwire.world(), name)

            def {"isend_buffer" if streaming else "send_buffer"}(self, buffer, peer):
                return tagwire.world().{"isend_buffer" if streaming else "send_buffer"}(buffer[:-1], peer)

        Exchange(Lossy(), 1000, 4).measure(0.01)
    """
    assert "a 1000-byte message from rank" in run_job(source, 2, check=False).check(1).stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--sizes", "8,,16"], "is not a size"),
        (["--sizes", "-1"], "is not a size"),
        (["--sizes", "2G"], "at most 1GiB"),
        (["--sizes", ",".join("8" * 257)], "at most 256"),
        (["--seconds", "nan"], "not a positive number"),
        (["--seconds", "1e300"], "at most 3600"),
        (["--window", "0"], "--window"),
    ],
)
def test_bad_flags_are_named(flags, complaint):
    assert complaint in tagwire("bench", *flags).check(2).stderr


def test_an_absent_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    assert address in tagwire("bench", "--broker", address).check(125).stderr
