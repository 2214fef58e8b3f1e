"""Stops from outside a job, and the signals that are passed on to it."""

import signal

import pytest

from support.jobs import write_program
from support.processes import TAGWIRE, Process, is_alive
from support.scripts import STUBBORN, running_job

CHECKPOINTS = """
    import signal, time
    from mpi4py import MPI
    comm, asked = MPI.COMM_WORLD, []
    if HANDLES:
        signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
    comm.Barrier()
    print("ready")
    while not comm.allreduce(len(asked)):
        time.sleep(0.02)
    time.sleep(1 + comm.rank)
    if comm.rank == 0:
        comm.send("state", 1)
    print("saved", comm.rank, len(asked), comm.rank and comm.recv())
"""
EVERY_RANK, RANK_0 = (CHECKPOINTS.replace("HANDLES", who) for who in ("True", "comm.rank == 0"))


def stop(launch, job):
    """In the way that is usual for the launcher. Returns the statuses that its commands should then give."""
    if launch.way == "submit":
        with launch.cluster.client() as client:
            client.cancel(running_job(launch.cluster))
        return [130]
    job.processes[-1].signal(signal.SIGTERM)
    return [125, 143] if launch.way == "join" else [143]


@pytest.mark.parametrize(("source", "signals"), [(EVERY_RANK, 1), (RANK_0, 0)], ids=["every rank", "rank 0"])
def test_a_program_that_handles_sigterm_can_communicate_in_its_grace(launch, source, signals):
    job = launch(source)
    job.wait_for("ready")
    statuses = stop(launch, job)
    assert job.wait() == statuses
    assert "saved 0 1 0" in job.output
    assert f"saved 1 {signals} state" in job.output


def test_a_timeout_has_the_grace_too(launch):
    job = launch(EVERY_RANK, "--timeout", "2s")
    assert set(job.wait()) == {124}
    assert job.output.count("saved") == 2


def test_the_grace_has_an_end(launch):
    job = launch(STUBBORN, "--grace", "1s")
    job.wait_for("ready")
    statuses = stop(launch, job)
    assert job.wait(20) == statuses
    assert job.output.count("got SIGTERM") == 2
    assert "grace of 1 s is over" in job.output


def test_a_further_signal_or_force_kills_at_once(launch):
    job = launch(STUBBORN, "--grace", "10m")
    job.wait_for("ready")
    statuses = stop(launch, job)
    job.wait_for("got SIGTERM")
    if launch.way == "submit":
        launch.cluster.cli("cancel", "--force", running_job(launch.cluster))
    else:
        stop(launch, job)
    assert job.wait() == statuses


def test_a_program_without_a_handler_has_no_grace(launch):
    job = launch("import time; print('ready'); time.sleep(600)", "--grace", "10m")
    job.wait_for("ready")
    statuses = stop(launch, job)
    assert job.wait() == statuses


def test_ranks_that_know_nothing_of_the_stop_end_with_those_that_handle_it(launch):
    program = """
        import signal, sys, time, tagwire
        if tagwire.world().rank == 0:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
        print("ready")
        time.sleep(600)
    """
    job = launch(program, "--grace", "10m")
    job.wait_for("ready")
    statuses = stop(launch, job)
    assert job.wait() == statuses
    assert "saved" in job.output


@pytest.mark.parametrize("ending", ["comm.Abort(5)", "1 / 0"])
def test_a_job_that_cannot_go_on_does_not_wait_out_its_grace(start_job, ending):
    program = f"""
        import signal, time
        from mpi4py import MPI
        comm, asked = MPI.COMM_WORLD, []
        signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
        print("ready")
        while not comm.allreduce(len(asked)):
            time.sleep(0.02)
        comm.Barrier() if comm.rank else {ending}
    """
    job = start_job(program, 2, "--grace", "10m")
    job.wait_for("ready", 2)
    job.signal(signal.SIGTERM)
    job.wait().check(143)


def test_a_checkpoint_that_fails_says_why(start_job):
    job = start_job("import signal, time; signal.signal(15, lambda *_: 1 / 0); print('ready'); time.sleep(600)")
    job.wait_for("ready", 2)
    job.signal(signal.SIGTERM)
    assert job.wait().check(143).stderr.count("ZeroDivisionError") == 1


@pytest.mark.parametrize("wrapper", [["sh", "-c", 'python "$0"; echo wrapper went on'], ["timeout", "600", "python"]])
def test_a_wrapper_does_not_cost_the_rank_its_grace(tmp_path, wrapper):
    with Process([TAGWIRE, "run", "-n", 2, *wrapper, write_program(tmp_path, EVERY_RANK)]) as job:
        job.wait_for("ready", 2)
        job.signal(signal.SIGTERM)
        assert {"saved 0 1 0", "saved 1 1 state"} <= set(job.wait().check(143).lines)


def test_a_wrappers_own_trap_has_the_grace(tmp_path):
    script = 'trap "sleep 1.5; echo copied back; exit" TERM; python "$0"'
    program = write_program(tmp_path, "import time, tagwire; tagwire.world(); print('ready'); time.sleep(600)")
    with Process([TAGWIRE, "run", "-n", 1, "sh", "-c", script, program]) as job:
        job.wait_for("ready")
        job.signal(signal.SIGTERM)
        assert "copied back" in job.wait().check(143).lines


def test_a_worker_drains_then_gives_the_grace_then_kills(make_cluster):
    cluster = make_cluster(2, 1)
    job = cluster.submit(RANK_0)
    cluster.wait_for_output(job, "ready", 2)
    for worker, source in zip(cluster.workers, (None, STUBBORN), strict=True):
        if source:
            job = cluster.submit(source, 1, "--grace", "10m")
            cluster.wait_for_output(job, "ready")
        worker.signal(signal.SIGTERM)
        worker.wait_for("draining")
        worker.signal(signal.SIGTERM)
        if source:
            cluster.wait_for_output(job, "got SIGTERM")
            worker.signal(signal.SIGTERM)
        worker.wait().check()
        cluster.cli("wait", job, check=False).check(125)
        assert cluster.cli("logs", job).stdout.count("saved") == (0 if source else 2)


def test_a_task_whose_broker_has_gone_still_gives_the_grace(make_cluster, tmp_path):
    cluster = make_cluster(0)
    program = write_program(tmp_path, EVERY_RANK)
    tasks = [cluster.spawn("join", "--job-key", "k", "--tasks", 2, "--index", index, program) for index in range(2)]
    for task in tasks:
        task.wait_for("ready")
    cluster.broker.kill()
    for task in tasks:
        task.signal(signal.SIGTERM)
    assert [task.wait(25).check(143).lines[-1] for task in tasks] == ["saved 0 1 0", "saved 1 1 state"]


def test_user_signals_reach_every_rank_once(launch):
    job = launch(STUBBORN)
    job.wait_for("ready")
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        if launch.way == "submit":
            launch.cluster.cli("signal", running_job(launch.cluster), number.name.removeprefix("SIG").lower())
        else:
            for process in job.processes:
                process.signal(number)
        job.wait_for(f"got {number.name}")
    assert job.output.count("got") == 4
    if launch.cluster:
        launch.cluster.cli("cancel", "--force", running_job(launch.cluster))


def test_signal_refuses_what_it_cannot_do(split_cluster):
    queued = split_cluster.submit("pass", 99)
    assert "not a signal" in split_cluster.cli("signal", queued, "USR9", check=False).check(2).stderr
    assert "queued" in split_cluster.cli("signal", queued, "USR1", check=False).check(2).stderr
    split_cluster.cli("cancel", queued)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_that_was_ignored_at_the_start_stays_ignored(launch, tmp_path, number):
    program = """
        import os, signal, sys, time
        print("ready", signal.getsignal(int(sys.argv[2])) == signal.SIG_IGN)
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
        time.sleep(0.3)
    """
    args = [tmp_path / "gate", int(number)]
    job = launch(program, args=args, preexec_fn=lambda: signal.signal(number, signal.SIG_IGN))
    job.wait_for(f"ready {launch.way != 'submit'}")
    for process in job.processes:
        process.signal(number)
    (tmp_path / "gate").touch()
    assert set(job.wait()) == {0}


def test_children_that_are_still_at_work_are_waited_for(launch, tmp_path):
    program = """
        import subprocess, sys
        subprocess.Popen(["sh", "-c", "sleep 1.5; touch $0$TAGWIRE_RANK", sys.argv[1]])
    """
    job = launch(program, args=[tmp_path / "done"])
    assert set(job.wait()) == {0}
    assert (tmp_path / "done0").exists() and (tmp_path / "done1").exists()
    assert "waiting up to 30 s (--grace) for 'sh -c sleep 1.5" in job.output


def test_children_that_outstay_the_grace_are_named_and_ended(run_job):
    program = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    result = run_job(program, 1, "--grace", 1)
    assert f"ending what the ranks left running: 'sleep 600' (process {result.lines[0]})" in result.stderr
    assert not is_alive(int(result.lines[0]))
