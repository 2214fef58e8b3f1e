"""The metrics of real daemons and real jobs."""

import re

import pytest

from support.processes import wait_until
from support.scraping import DOCS, WORKLOAD, scrape_cluster
from tagwire_broker import Client, Unauthorized

TRAFFIC = {"eager": (1000, 8000), "sync": (20, 2000), "rendezvous": (3, 3 << 20)}


@pytest.fixture
def scrape(cluster):
    return lambda: scrape_cluster(cluster)


@pytest.fixture
def growth(cluster, scrape):
    """Runs a job, and gives a function that says by how much it raised a metric."""

    def run(source, ranks, *flags):
        before = scrape()
        cluster.cli("wait", cluster.submit(source, ranks, *flags), check=False)
        after = scrape()
        return lambda name, **labels: after.total(name, **labels) - before.total(name, **labels)

    return run


@pytest.mark.parametrize("round_", ["first job", "second job"])
def test_counts_are_exact_and_run_on_across_jobs(growth, round_):
    grew = growth(WORKLOAD, 3)
    for direction in ("sent", "received"):
        for transport in ("shm", "zmq"):
            for protocol, (messages, nbytes) in TRAFFIC.items():
                labels = {"direction": direction, "transport": transport, "protocol": protocol}
                assert (grew("tagwire_messages_total", **labels), grew("tagwire_bytes_total", **labels)) == (
                    messages,
                    nbytes,
                ), labels
    assert grew("tagwire_match_latency_seconds_count") == 2046
    assert grew("tagwire_rendezvous_handshake_seconds_count") >= 6
    assert grew("tagwire_match_search_seconds_count") > 0
    assert grew("tagwire_blocked_seconds_total") > 0
    assert grew("tagwire_jobs_finished_total", state="succeeded") == grew("tagwire_job_queued_seconds_count") == 1


def test_the_fast_path_of_mpi4py_is_counted(growth):
    source = """
        from mpi4py import MPI
        comm, data = MPI.COMM_WORLD, bytearray(8)
        for _ in range(5000):
            for call in (comm.Recv, comm.Send) if comm.rank else (comm.Send, comm.Recv):
                call(data, 1 - comm.rank)
    """
    grew = growth(source, 2)
    assert grew("tagwire_messages_total", direction="sent") == grew("tagwire_match_latency_seconds_count") == 10_000
    assert grew("tagwire_bytes_total", direction="received") == 80_000


def test_one_sided_accesses_are_counted_by_kind_and_transport(growth):
    source = """
        from mpi4py import MPI
        win = MPI.Win.Allocate(64, comm=MPI.COMM_WORLD)
        if win.group_rank == 0:
            win.Lock_all()
            for target in (1, 2):  # On this worker, and on the other.
                for call, times in ((win.Put, 5), (win.Get, 3), (win.Accumulate, 2)):
                    for _ in range(times):
                        call([bytearray(16), MPI.INT], target)
                        win.Flush(target)
            win.Unlock_all()
        win.Free()
    """
    grew = growth(source, 3)
    for transport in ("shm", "zmq"):
        for kind, times in {"put": 5, "get": 3, "accumulate": 2}.items():
            assert grew("tagwire_accesses_total", kind=kind, transport=transport) == times
            assert grew("tagwire_access_bytes_total", kind=kind, transport=transport) == 16 * times


def test_timers_truncations_and_paths(growth):
    source = """
        import contextlib, tagwire
        comm = tagwire.world()
        for _ in range(3):
            with contextlib.suppress(tagwire.Timeout):
                comm.recv(timeout=0.02)
        comm.send_buffer(bytes(100), 0)
        with contextlib.suppress(tagwire.Truncated):
            comm.recv_into(bytearray(10))
        requests = [comm.irecv(), comm.irecv(), comm.isend(1, 0), comm.isend(2, 0)]
        tagwire.wait_all(requests)
    """
    grew = growth(source, 1)
    events = [grew("tagwire_timer_events_total", kind="timeout", event=event) for event in ("armed", "fired")]
    assert events == [3, 3] == [3, grew("tagwire_timer_lateness_seconds_count")]
    assert grew("tagwire_truncations_total") == 1
    assert [grew("tagwire_match_latency_seconds_count", path=path) for path in ("expected", "unexpected")] == [2, 1]


def test_a_stuck_job_shows_in_its_queues_and_at_the_broker(cluster, scrape):
    source = """
        import tagwire
        comm = tagwire.world()
        for _ in range(0 if comm.rank else 1_000_000):
            comm.send_buffer(bytes(10), 1)
        comm.recv(0, tag=1)
    """
    job = cluster.submit(source, 2, "--on-deadlock", "wait", "--name", "flood", "--receive-budget", "1MiB")
    wait_until(lambda: scrape().total("tagwire_jobs_deadlocked") == 1, "the deadlock to show")
    now = scrape()
    assert sorted(each.labels["rank"] for each in now.samples("tagwire_slot_info", job_id=job, job_name="flood")) == [
        "0",
        "1",
    ]
    depths = {queue: now.total("tagwire_queue_depth", queue=queue) for queue in ("posted", "unexpected", "send")}
    assert (depths["posted"], depths["send"]) == (1, 1)
    assert depths["unexpected"] > 100
    assert 0 < now.total("tagwire_queue_bytes", queue="unexpected") <= 1 << 20
    assert now.total("tagwire_credit_stalls_total") > 0
    assert (now.total("tagwire_jobs", state="running"), now.total("tagwire_slots", state="busy")) == (1, 2)
    assert now.total("tagwire_workers", state="up") == now.total("tagwire_worker_connected") == 2

    cluster.cli("cancel", job)
    cluster.cli("wait", job, check=False)
    after = scrape()
    assert after.samples("tagwire_slot_info") == []
    assert after.total("tagwire_queue_depth") == after.total("tagwire_jobs_deadlocked") == 0


def test_failures_are_counted_by_cause(growth):
    assert growth("raise SystemExit(3)", 1)("tagwire_jobs_failed_total", cause="exit") == 1


def test_a_wrong_token_is_counted(cluster, scrape):
    before = scrape().total("tagwire_broker_refused_connections_total")
    with Client(cluster.endpoint, "0" * len(cluster.token), timeout=30) as stranger, pytest.raises(Unauthorized):
        stranger.workers()
    wait_until(lambda: scrape().total("tagwire_broker_refused_connections_total") > before, "the refusal to be counted")


def test_the_docs_list_exactly_the_metrics_there_are(scrape):
    served = set(re.findall(r"^# TYPE (tagwire_\w+)", "".join(scrape().texts), re.MULTILINE))
    assert served == set(re.findall(r"^\| `(tagwire_\w+)` \|", DOCS.read_text(), re.MULTILINE))
