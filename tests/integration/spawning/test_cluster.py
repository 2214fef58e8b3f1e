"""Spawning under `submit` and `join`, on two workers of two slots."""

import pytest

from support.jobs import write_program
from support.processes import wait_until
from support.scraping import scrape_cluster
from support.spawning import ECHO, family


def ended(client, job):
    return client.wait(job, timeout=90)


def test_children_take_free_slots_on_any_worker_and_are_part_of_the_job(cluster, client, tmp_path):
    parents = "print(world.Get_attr(MPI.UNIVERSE_SIZE), ask_all(spawn(3), bytes(5000))[2][0])"
    children = f'open(f"from-{{world.rank}}", "w").close(); print("child", world.rank); {ECHO}'
    job = ended(client, cluster.submit(family(parents, children), 1))
    assert (job.state, job.ranks, job.spawned, len(job.workers)) == ("succeeded", 1, 3, 2)
    assert [(rank.world, rank.spawned_by, rank.state) for rank in job.placement[1:]] == [(1, 0, "exited")] * 3
    assert sorted(cluster.cli("logs", job.id).lines) == ["4 2", "child 0", "child 1", "child 2"]
    assert cluster.cli("logs", job.id, "--rank", 3).lines == ["child 2"]
    assert "3 of program.py" in cluster.cli("status", job.id).stdout
    metrics = client.metrics(job.id)
    assert all(nbytes > 5000 for nbytes in metrics.bytes[0][1:]) and len(metrics.ranks) == 4
    cluster.cli("fetch", job.id, "--to", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["from-0", "from-1", "from-2"]


def test_too_few_slots_are_refused_with_the_numbers(cluster, client):
    parents = """
        print(refusal(spawn, 4))
        print(len(ask_all(spawn(9, soft="1:9"))))
        own, other = "worker-0", "worker-1"
        try:
            children = spawn(2, host=other)
        except MPI.Exception:  # The parent may be on either.
            own, other = other, own
            children = spawn(2, host=other)
        print(len(ask_all(children)), len(ask_all(spawn(1, host=own))))
    """
    job = ended(client, cluster.submit(family(parents, ECHO), 1))
    refused, *counts = cluster.cli("logs", job.id).lines
    assert "4 more ranks would need 4 slots, and 3 of the 4 on the cluster are free" in refused
    assert counts == ["3", "2 1"]
    assert [rank.worker == job.placement[0].worker for rank in job.placement[-3:]] == [False, False, True]


def test_slots_come_back_for_the_next_world_which_finds_the_same_folder(cluster, client):
    children = (
        f'open("log", "a").write("x"); world.Barrier(); world.rank == 2 and print(os.path.getsize("log")); {ECHO}'
    )
    job = ended(client, cluster.submit(family("for _ in range(4): ask_all(spawn(3))", children), 1))
    assert (job.state, job.spawned, len(job.folders)) == ("succeeded", 12, 2)
    assert cluster.cli("logs", job.id).lines == ["2", "4", "6", "8"]


def test_a_worker_that_was_done_with_the_job_takes_children(cluster, client):
    parents = """
        if world.rank == 0:
            while True:
                try:
                    answers = ask_all(spawn(2))
                    break
                except MPI.Exception:
                    time.sleep(0.05)
            print(len(answers))
    """
    job = ended(client, cluster.submit(family(parents, ECHO), 4))
    assert (job.state, cluster.cli("logs", job.id).lines) == ("succeeded", ["2"])


def test_a_queued_job_gets_the_slots_of_children_that_have_ended(cluster, client):
    first = cluster.submit(family("ask_all(spawn(3)); print('done'); time.sleep(600)", ECHO), 1)
    cluster.wait_for_output(first, "done")
    assert ended(client, cluster.submit("pass", 3)).state == "succeeded"
    cluster.cli("cancel", first)
    assert ended(client, first).state == "cancelled"


def test_running_children_are_in_the_workers_metrics_and_in_why(cluster, client):
    job = cluster.submit(family("spawn(3); time.sleep(600)", "print('up'); parent.recv(source=0)"), 1)
    cluster.wait_for_output(job, "up", 3)
    slots = scrape_cluster(cluster).samples("tagwire_slot_info", job_id=job)
    assert sorted(slot.labels["rank"] for slot in slots) == ["0", "1", "2", "3"]
    assert "ranks 1-3 are ranks 0-2 of program.py, spawned by rank 0" in cluster.cli("why", job, check=False).stdout
    assert client.cluster().free_slots == 0
    cluster.cli("cancel", job)
    assert ended(client, job).state == "cancelled"


@pytest.mark.parametrize(("children", "cause"), [("parent.recv()", "deadlock"), ("world.rank == 2 and 1 / 0", "exit")])
def test_children_on_another_worker_end_the_job(cluster, client, children, cause):
    assert ended(client, cluster.submit(family("spawn(3).recv()", children), 1)).cause == cause


def test_the_tasks_of_a_scheduler_run_their_own_children(cluster, client):
    parents = "children = spawn(5, comm=world); world.rank or print(len(ask_all(children)))"
    program = write_program(cluster.folder, family(parents, f"print('child'); {ECHO}"))
    tasks = [cluster.spawn("join", "--job-key", "k", "--index", index, "--tasks", 2, program) for index in range(2)]
    outputs = [task.wait().check().lines for task in tasks]
    assert sorted(outputs[0] + outputs[1]) == ["5", *["child"] * 5] and all("child" in lines for lines in outputs)


def test_spawning_and_ports_go_on_through_restarts_of_the_broker(make_cluster):
    cluster = make_cluster()
    parents = """
        MPI.Publish_name("home", port := MPI.Open_port())
        for turn in range(12):
            children = spawn(3)
            assert alone.Accept(port).recv() == 3
            children.Disconnect()
            print("turn", turn)
    """
    children = 'other = world.Connect(MPI.Lookup_name("home")); world.rank or other.send(world.size, 0)'
    job = cluster.submit(family(parents, children), 1)
    for turn in (0, 3, 6):
        cluster.wait_for_output(job, f"turn {turn}")
        cluster.broker.kill()
        cluster.start_broker()
    with cluster.client() as client:
        job = ended(client, job)
    assert (job.state, job.spawned) == ("succeeded", 36)


@pytest.mark.parametrize(("children", "state"), [(ECHO, "succeeded"), ("parent.send(0, 0); time.sleep(600)", "failed")])
def test_losing_a_worker_ends_the_job_only_if_children_run_there(make_cluster, children, state):
    cluster = make_cluster(broker_args=["--failure-timeout", 2])
    parents = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGUSR1, print)
        ask_all(spawn(3)); print("done")
        signal.sigwait([signal.SIGUSR1])
    """
    job = cluster.submit(family(parents, children), 1)
    cluster.wait_for_output(job, "done")
    with cluster.client() as client:
        wait_until(lambda: client.cluster().free_slots == (3 if state == "succeeded" else 0))
        cluster.workers[int(client.job(job).placement[-1].worker[-1])].kill()
        wait_until(lambda: len(client.workers()) == 1)
        cluster.cli("signal", job, "USR1", check=False)
        assert ended(client, job).state == state
