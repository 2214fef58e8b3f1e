"""Pools of the job's own ranks, under `-m mpi4py.futures`. The conformance programs cover MPICommExecutor."""

import pytest

from support.jobs import write_program
from support.processes import tagwire

PROGRAM = """
import os, sys
from dataclasses import dataclass
from mpi4py import MPI
from mpi4py.futures import MPICommExecutor, MPIPoolExecutor, get_comm_workers
from mpi4py.util.pool import Pool

@dataclass
class Square:
    value: int

def square(number):
    return Square(number * number)

def team(_):
    return get_comm_workers().allgather(MPI.COMM_WORLD.rank)

def announce():
    print("work that nobody waits for is done")

def surroundings():
    return GIVEN, os.environ["GIVEN"], os.getcwd(), sys.path[-1], sys.argv[1:]

if __name__ == "__main__":
    with MPIPoolExecutor() as executor, MPIPoolExecutor(2) as other:
        results = executor.map(square, range(50)), other.map(square, range(50))
        assert all(list(each) == [Square(n * n) for n in range(50)] for each in results)
        print(executor.num_workers, next(other.map(team, range(other.num_workers))))
    with Pool() as pool:
        assert pool.map(square, range(9)) == [Square(n * n) for n in range(9)]
    with MPICommExecutor() as executor:
        assert executor.submit(square, 3).result() == Square(9)
    if MPI.COMM_WORLD.size > 1:
        executor = MPIPoolExecutor(globals={"GIVEN": 1}, env={"GIVEN": "2"}, wdir="/", path=["/lib"])
        assert executor.submit(surroundings).result() == (1, "2", "/", "/lib", ["argument"])
        executor.submit(announce)
"""
LAST = "work that nobody waits for is done"


@pytest.mark.parametrize("form", ["file", "module"])
def test_under_dash_m_all_other_ranks_are_workers(tmp_path, transport, form):
    path = write_program(tmp_path, PROGRAM)
    program = [path] if form == "file" else ["-m", "program"]
    result = tagwire(
        "run", "-n", 4, "--transport", transport, "-m", "mpi4py.futures", *program, "argument", cwd=path.parent
    )
    assert sorted(result.check().lines) == ["3 [1, 2, 3]", LAST]


def run_shared(tmp_path, source, n, *flags):
    return tagwire("run", "-n", n, *flags, "-m", "mpi4py.futures", write_program(tmp_path, source))


def test_a_job_of_one_rank_runs_tasks_on_a_thread(tmp_path):
    assert run_shared(tmp_path, PROGRAM, 1).check().lines == ["1 [0]"]


def test_workers_exit_if_the_program_makes_no_executor():
    assert tagwire("run", "-n", 3, "-m", "mpi4py.futures", "-c", "print('once')").check().lines == ["once"]


def test_a_missing_main_guard_is_named(tmp_path):
    program = "from mpi4py import futures; futures.MPIPoolExecutor().submit(abs, 1).result()"
    assert "if __name__ == '__main__'" in run_shared(tmp_path, program, 2).check(1).stderr


def test_finalize_dismisses_the_workers_once_their_tasks_are_done(tmp_path):
    program = """
        import time
        from mpi4py import MPI
        from mpi4py.futures import MPIPoolExecutor

        if __name__ == "__main__":
            executor = MPIPoolExecutor()
            tasks = [executor.submit(time.sleep, 0.05) for _ in range(6)]
            MPI.Finalize()
            print(all(task.done() for task in tasks))
    """
    assert run_shared(tmp_path, program, 3).check().lines == ["True"]


def test_a_workers_own_executor_uses_a_thread(tmp_path):
    program = """
        import os
        from mpi4py.futures import MPIPoolExecutor

        def inner():
            with MPIPoolExecutor(2) as executor:
                return executor.submit(os.getpid).result() == os.getpid()

        if __name__ == "__main__":
            print(MPIPoolExecutor().submit(inner).result())
    """
    assert run_shared(tmp_path, program, 2).check().lines == ["True"]


def test_an_executor_shuts_down_or_breaks_while_another_goes_on(tmp_path):
    program = """
        from mpi4py import MPI
        from mpi4py.futures import MPIPoolExecutor

        def wait_until_told():
            return MPI.COMM_WORLD.recv(source=0)

        if __name__ == "__main__":
            busy, idle = MPIPoolExecutor().bootup(), MPIPoolExecutor().bootup()
            print(MPIPoolExecutor(None, divmod, (1, 0)).bootup().num_workers)
            task = busy.submit(wait_until_told)
            idle.shutdown()
            MPI.COMM_WORLD.send("told", 1)
            print(task.result())
    """
    assert run_shared(tmp_path, program, 2).check().lines == ["0", "told"]


def test_a_dead_worker_breaks_every_executor(tmp_path):
    program = """
        import os
        from mpi4py.futures import MPIPoolExecutor

        if __name__ == "__main__":
            first, second = MPIPoolExecutor().bootup(), MPIPoolExecutor().bootup()
            print(type(first.submit(os._exit, 9).exception()).__name__)
            print(second.num_workers, MPIPoolExecutor().bootup().num_workers)
    """
    assert run_shared(tmp_path, program, 3, "--on-failure", "continue").lines == ["BrokenExecutor", "0 0"]
