"""Scheduling on two workers of two slots."""

from support.scripts import FOREVER, GATED, await_output, output_of, submit_script


def test_jobs_start_in_order_when_all_their_slots_are_free(client, tmp_path):
    impossible = submit_script(client, "pass", 8)
    first = submit_script(client, GATED, 2, args=[tmp_path / "gate"])
    large, small = submit_script(client, "pass", 4), submit_script(client, "pass", 1)
    await_output(client, first, "ready", 2)
    assert len(client.job(first).workers) == 1
    assert client.job(impossible).reason == "needs 8 slots; the cluster has only 4"
    assert client.job(large).reason == "needs 4 slots, 2 free"
    assert f"job {large} came first" in client.job(small).reason
    (tmp_path / "gate").touch()
    ended = [client.wait(job) for job in (first, large, small)]
    assert [job.state for job in ended] == ["succeeded"] * 3
    assert ended[0].finished_at <= ended[1].started_at < ended[2].started_at
    assert client.cancel(impossible).state == "cancelled"


def test_jobs_side_by_side_never_see_each_others_messages(client, tmp_path):
    program = """
        import os, sys, time, tagwire
        comm, job = tagwire.world(), os.environ["TAGWIRE_JOB"]
        open(os.path.join(sys.argv[1], f"{job}-{comm.rank}"), "w").close()
        while len(os.listdir(sys.argv[1])) < 4:
            time.sleep(0.01)
        for _ in range(500):
            comm.send(job, 1 - comm.rank)
        print(*{comm.recv().data for _ in range(500)}, comm.iprobe())
    """
    jobs = [submit_script(client, program, 2, args=[tmp_path], transport="zmq") for _ in range(2)]
    for job in jobs:
        assert output_of(client, job).decode().splitlines() == [f"{job} None"] * 2


def test_cancel_interrupts_the_ranks_and_frees_their_slots(cluster, client):
    program = f"try:\n    {FOREVER}\nexcept KeyboardInterrupt:\n    print('tidied up')"
    running, queued = submit_script(client, program, 4), submit_script(client, FOREVER, 1)
    await_output(client, running, "started", 4)
    assert cluster.cli("cancel", running, queued).lines == [f"job {job} cancelled" for job in (running, queued)]
    assert output_of(client, running).count(b"tidied up") == 4
    assert client.job(queued).started_at is None
    cluster.cli("wait", running, check=False).check(130)
    assert client.cluster().free_slots == 4
