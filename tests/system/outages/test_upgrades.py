"""Draining workers, and replacing a broker under them."""

import signal
import sys

from support.processes import Process, wait_until
from support.scripts import GATED, await_output, output_of, submit_script
from tagwire_common.protocol.messages import PROTOCOL
from tagwire_common.version import VERSION

AS_VERSION = """
import sys, tagwire_common.version
tagwire_common.version.VERSION = sys.argv.pop(1)
import tagwire_common.protocol.messages
tagwire_common.protocol.messages.PROTOCOL = int(sys.argv.pop(1))
from tagwire_cli.main import main
main()
"""


def newer_broker(cluster, protocol):
    argv = [sys.executable, "-c", AS_VERSION, "9.0.0", protocol, "broker", "--port", cluster.port]
    return Process(argv, env=cluster.env)


def test_a_drained_worker_finishes_its_job_and_takes_no_other_even_after_a_restart(make_cluster, tmp_path):
    cluster = make_cluster(1)
    with cluster.client() as client:
        job = submit_script(client, GATED, args=[tmp_path / "gate"])
        await_output(client, job, "ready")
        assert f"leaves after job {job}" in cluster.cli("drain", "worker-0").stdout
        cluster.broker.kill()
        cluster.start_broker()
        later = submit_script(client, "pass")
        wait_until(lambda: [each.state for each in client.workers()] == ["draining"], "the worker to come back")
        waiting = cluster.spawn("drain", "--wait", "worker-0")
        waiting.wait_for("leaves after")
        (tmp_path / "gate").touch()
        waiting.wait().check()
        cluster.workers[0].wait().check()
        assert [client.job(each).state for each in (job, later)] == ["succeeded", "queued"]
        assert client.workers(lost=True) == []


def test_draining_names_a_worker_that_does_not_exist(cluster):
    assert "no such worker: 'nobody'" in cluster.cli("drain", "nobody", check=False).check(2).stderr


def test_older_workers_deliver_their_jobs_to_a_newer_broker_and_then_leave(make_cluster, tmp_path):
    cluster = make_cluster(2, slots=1)
    with cluster.client() as client:
        job = submit_script(client, GATED, 2, args=[tmp_path / "gate"])
        await_output(client, job, "ready", 2)
        queued = submit_script(client, "pass")
        cluster.broker.signal(signal.SIGTERM)
        cluster.broker.wait().check()
        with newer_broker(cluster, PROTOCOL):
            for worker in cluster.workers:
                worker.wait_for("draining")
            (tmp_path / "gate").touch()
            assert output_of(client, job).count(b"through\n") == 2
            for worker in cluster.workers:
                assert f"the broker is tagwire 9.0.0 and this worker is {VERSION}" in worker.wait().check(125).stderr
            assert [client.job(each).state for each in (job, queued)] == ["succeeded", "queued"]


def test_across_control_protocols_both_sides_name_the_versions(make_cluster):
    cluster = make_cluster(start=False)
    with newer_broker(cluster, PROTOCOL + 1) as broker:
        broker.wait_for("listening")
        said = cluster.cli("worker", check=False).check(125).stderr
        for version in (f"9.0.0 (control protocol {PROTOCOL + 1})", f"{VERSION} (control protocol {PROTOCOL})"):
            assert version in said
            broker.wait_for(version)
