"""How spawned pools end: shut down, forgotten, interrupted or broken."""

import signal
import sys

import pytest

from support.jobs import write_program
from support.pools import pool_program
from support.processes import Process

DEATHS = {"exit": "os._exit, 9", "exit with status 0": "os._exit, 0", "segfault": "signal.raise_signal, signal.SIGSEGV"}
SURVIVAL = """
executor = MPIPoolExecutor(1)
tasks = [executor.submit(time.sleep, 0.2), executor.submit({death}), executor.submit(abs, 1)]
print([type(task.exception()).__name__ for task in tasks], executor.num_workers)
print("rank 1" in str(tasks[1].exception()))
executor.shutdown()
print(MPIPoolExecutor(2).submit(abs, -7).result())
"""
SURVIVED = ["['NoneType', 'BrokenExecutor', 'BrokenExecutor'] 0", "True", "7"]


def python(*arguments, **options):
    return Process([sys.executable, *arguments], **options)


@pytest.mark.parametrize("ending", ["pass", "executor.shutdown(wait=False)", "del executor", "MPI.Finalize()"])
def test_pending_tasks_are_done_before_the_program_ends(tmp_path, ending):
    main = f"""
        executor = MPIPoolExecutor(1)
        executor.submit(time.sleep, 0.2)
        executor.submit(announce)
        {ending}
    """
    with python(write_program(tmp_path, pool_program(main, "def announce(): print('done')"))) as process:
        result = process.wait().check()
    assert (result.lines, result.stderr) == (["done"], "")


def test_workers_end_with_their_executor(run_job):
    main = """
        with MPIPoolExecutor(1, exec, ["import atexit, time; atexit.register(time.sleep, 0.3)"]) as executor:
            pid = executor.submit(os.getpid).result()
        print(os.path.exists(f"/proc/{pid}"))
        pid = MPIPoolExecutor(1).submit(os.getpid).result()
        while os.path.exists(f"/proc/{pid}"):
            time.sleep(0.01)
        print("collected")
    """
    assert run_job(pool_program(main), 1).lines == ["False", "collected"]


def test_a_forked_child_leaves_its_parents_pool_alone(run_job):
    main = """
        executor = MPIPoolExecutor(1).bootup()
        if not os.fork():
            sys.exit()
        print(os.wait()[1], executor.submit(abs, -1).result())
    """
    assert run_job(pool_program(main), 1).lines == ["0 1"]


def test_many_pools_leave_nothing_behind(run_job):
    main = """
        def use(pools):
            for _ in range(pools):
                with MPIPoolExecutor(1) as executor:
                    executor.submit(abs, 1).result()
            gc.collect()
            layers = "tagwire.mpi", "tagwire._progress", "tagwire._engine", "concurrent"
            objects = sum(str(type(each).__module__).startswith(layers) for each in gc.get_objects())
            return threading.active_count(), len(os.listdir("/proc/self/fd")), objects

        print(*(after - before for before, after in zip(use(5), use(25))))
    """
    threads, descriptors, objects = map(int, run_job(pool_program(main), 1).stdout.split())
    assert threads == 0 and descriptors < 10 and objects < 25


def test_idle_workers_are_not_reported_as_a_hang(run_job):
    main = """
        with MPIPoolExecutor(2) as executor:
            executor.bootup()
            time.sleep(3)
            executor.submit(time.sleep, 3).result()
            print(executor.submit(abs, -1).result())
    """
    result = run_job(pool_program(main), 1, "--warn-after", 1)
    assert (result.lines, result.stderr) == (["1"], "")


@pytest.mark.parametrize(
    "main",
    [
        "with MPIPoolExecutor(2) as executor: list(executor.map(linger, range(9)))",
        "with MPIPoolExecutor(2) as executor: executor.map(linger, range(9))",
        "list(MPIPoolExecutor(2).map(linger, range(9)))",
        "MPIPoolExecutor(2).map(linger, range(9))",
    ],
    ids=["in a block", "in shutdown", "without a block", "at exit"],
)
def test_ctrl_c_does_not_wait_for_tasks(tmp_path, main):
    linger = "def linger(_): time.sleep(0.5); print('busy'); time.sleep(999)"
    program = write_program(tmp_path, pool_program(main, linger))
    with python(program) as process:
        process.wait_for("busy", 2)
        process.signal(signal.SIGINT)
        result = process.wait(20)
    assert result.status in (130, -signal.SIGINT) and "KeyboardInterrupt" in result.stderr


def test_a_failing_program_does_not_wait_for_tasks(run_job):
    program = pool_program("MPIPoolExecutor(1).bootup().submit(time.sleep, 999); raise KeyError('own')")
    assert "KeyError: 'own'" in run_job(program, 1, check=False).check(1).stderr


def test_a_workers_death_ends_the_job(run_job):
    program = pool_program("MPIPoolExecutor(2).submit(os._exit, 9).exception(); time.sleep(999)")
    run_job(program, 1, check=False).check(9)


@pytest.mark.parametrize("death", DEATHS)
def test_a_job_that_continues_has_a_broken_executor(run_job, transport, death):
    program = pool_program(SURVIVAL.format(death=DEATHS[death]))
    assert run_job(program, 1, "--on-failure", "continue", transport=transport, check=False).lines == SURVIVED


@pytest.mark.parametrize("death", DEATHS)
def test_a_prompt_has_a_broken_executor(death):
    with python("-i", "-c", pool_program(SURVIVAL.format(death=DEATHS[death]))) as process:
        assert process.wait().check().lines == SURVIVED


def test_a_death_at_a_prompt_also_fails_the_other_workers_tasks():
    main = """
        with MPIPoolExecutor(3) as executor:
            tasks = [executor.submit(time.sleep, 999), executor.submit(os._exit, 9)]
        print(*(type(task.exception()).__name__ for task in tasks))
    """
    with python("-i", "-c", pool_program(main)) as process:
        assert process.wait().check().lines == ["BrokenExecutor BrokenExecutor"]


def test_workers_end_when_their_parent_dies_in_a_job_that_continues(run_job):
    main = """
        if MPI.COMM_WORLD.rank:
            executor = MPIPoolExecutor(2).bootup()
            os._exit(9)
        print("survived")
    """
    result = run_job(pool_program(main), 2, "--on-failure", "continue", check=False)
    assert result.lines == ["survived"] and "Traceback" not in result.stderr


def test_a_worker_that_fails_to_import_the_program_does_not_leave_the_job_hanging(run_job):
    # Without the first barrier, the pool may break before the other worker has begun to import.
    importing = "MPI.COMM_WORLD.barrier(); assert MPI.COMM_WORLD.rank == 0; MPI.COMM_WORLD.barrier()"
    program = pool_program("with MPIPoolExecutor(2) as executor: executor.submit(abs, 1)", importing)
    stderr = run_job(program, 1, check=False).stderr
    assert "could not be set up: AssertionError" in stderr and "deadlock" in stderr.lower()


def test_a_callback_that_exits_breaks_the_executor(run_job):
    main = """
        with MPIPoolExecutor(1) as executor:
            tasks = [executor.submit(time.sleep, 0.3) for _ in range(3)]
            tasks[0].add_done_callback(lambda _: sys.exit(3))
        print(*(type(task.exception()).__name__ for task in tasks))
    """
    assert run_job(pool_program(main), 1).lines == ["NoneType BrokenExecutor BrokenExecutor"]
