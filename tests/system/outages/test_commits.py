"""Nothing is done or acknowledged before it is in the store. Tests of a full disk are in `faults`."""

import pytest

from support.cluster import locked_store
from support.jobs import write_program
from support.processes import stays_true, wait_until
from support.scripts import GATED, await_output, output_of, submit_script
from tagwire_broker import StoreError

COUNTED = "import sys; open(sys.argv[1], 'a').write('ran\\n')"


def test_a_job_starts_only_once_that_is_stored_and_so_runs_once(make_cluster, tmp_path):
    cluster = make_cluster(0)
    with cluster.client() as client:
        job = submit_script(client, COUNTED, args=[tmp_path / "runs"])
        with locked_store(cluster):
            cluster.start_worker()
            cluster.broker.wait_for("database is locked")
            stays_true(lambda: not (tmp_path / "runs").exists(), 1)
            assert client.job(job).state == "queued" and "locked" in client.job(job).reason
            cluster.broker.kill()
        cluster.start_broker()
        assert client.wait(job, 30).state == "succeeded"
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_a_cancellation_that_cannot_be_stored_is_refused_and_one_that_was_stays(make_cluster, tmp_path):
    cluster = make_cluster(0)
    with cluster.client() as client:
        kept, cancelled = (submit_script(client, COUNTED, args=[tmp_path / name]) for name in ("kept", "cancelled"))
        client.cancel(cancelled)
        with locked_store(cluster):
            refusal = cluster.cli("cancel", kept, check=False).check(125)
            assert f"job {kept} is not cancelled" in refusal.stderr and not refusal.stdout
            with pytest.raises(StoreError, match="locked"):
                submit_script(client, "pass")
            cluster.broker.kill()
        cluster.start_broker()
        cluster.start_worker()
        assert [client.wait(job, 30).state for job in (kept, cancelled)] == ["succeeded", "cancelled"]
        assert len(client.jobs().items) == 2
    assert not (tmp_path / "cancelled").exists()


def test_a_worker_keeps_results_until_they_are_committed(make_cluster, tmp_path):
    cluster = make_cluster(1)
    program = GATED + "    print('y' * 20_000_000, flush=True); open(sys.argv[1] + '-done', 'w'); sys.exit(7)"
    with cluster.client() as client:
        job = submit_script(client, program, args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        with locked_store(cluster):
            (tmp_path / "gate").touch()
            wait_until((tmp_path / "gate-done").exists, "the rank to print all that it has")
            stays_true(lambda: client.job(job).state == "running", 1)
            cluster.broker.kill()
        cluster.start_broker()
        assert client.wait(job, 30).exit_code == 7
        assert [len(line) for line in output_of(client, job).splitlines()[1:]] == [len("through"), 20_000_000]


def test_an_end_that_is_not_stored_yet_is_shown_by_no_command(make_cluster, tmp_path):
    cluster = make_cluster(1)
    with cluster.client() as client:
        job = submit_script(client, GATED.replace('print("through")', ""), args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        with locked_store(cluster):
            (tmp_path / "gate").touch()
            wait_until(lambda: "its ranks have ended, but" in client.why(job).summary, "the ranks to end")
            assert client.job(job).state == "running"
            assert "is not cancelled" in cluster.cli("cancel", job, check=False).check(125).stderr
            assert "they have ended" in cluster.cli("signal", job, "USR1", check=False).check(2).stderr
        assert client.wait(job, 30).state == "succeeded"


@pytest.mark.parametrize("change", ["ranks", "argument", "source", "option", "variable"])
def test_a_key_is_for_one_job(cluster, tmp_path, change):
    program = write_program(tmp_path, "pass")

    def submit(ranks=1, flags=(), args=()):
        return cluster.cli("submit", "-d", "--key", change, "-n", ranks, *flags, program, *args, check=False)

    job = submit().check().stdout.strip()
    cluster.cli("wait", job)
    assert submit().check().stdout.strip() == job
    if change == "source":
        program.write_text("print('edited')")
    changes = {
        "ranks": {"ranks": 2},
        "argument": {"args": ["--fast"]},
        "option": {"flags": ["--timeout", 5]},
        "variable": {"flags": ["-x", "SEED=2"]},
    }
    refusal = submit(**changes.get(change, {})).check(2)
    assert f"belongs to job {job}" in refusal.stderr and not refusal.stdout
