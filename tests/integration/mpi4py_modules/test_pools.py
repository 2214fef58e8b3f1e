"""How MPIPoolExecutor finds its workers. The conformance programs cover what it does with them."""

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
        executor.submit(print, "work that nobody waits for is done")
"""
LAST = "work that nobody waits for is done"


@pytest.mark.parametrize("form", ["file", "module"])
def test_under_dash_m_all_other_ranks_are_workers(tmp_path, transport, form):
    path = write_program(tmp_path, PROGRAM)
    program = [path] if form == "file" else ["-m", "program"]
    result = tagwire(
        "run", "-n", 4, "--transport", transport, "-m", "mpi4py.futures", *program, "argument", cwd=path.parent
    )
    assert sorted(result.lines) == ["3 [1, 2, 3]", LAST]


def test_without_dash_m_ranks_become_workers_at_the_first_executor(run_job, transport):
    assert sorted(run_job(PROGRAM, 4, args=["argument"], transport=transport).lines) == ["3 [1, 2]", LAST]


def test_a_job_of_one_rank_runs_tasks_itself_and_says_so(run_job):
    result = run_job(PROGRAM, 1)
    assert result.lines == ["1 [0]"] and "tagwire run -n 3" in result.stderr


def test_workers_exit_if_the_program_makes_no_executor():
    assert tagwire("run", "-n", 3, "-m", "mpi4py.futures", "-c", "print('once')").lines == ["once"]


def test_a_missing_main_guard_is_named(tmp_path):
    path = write_program(tmp_path, "from mpi4py import futures; futures.MPIPoolExecutor().submit(abs, 1).result()")
    result = tagwire("run", "-n", 2, "-m", "mpi4py.futures", path, check=False)
    assert result.status == 1 and "if __name__ == '__main__'" in result.stderr


def test_an_exception_shows_where_the_worker_raised_it(run_job):
    program = """
        from mpi4py.futures import MPIPoolExecutor

        def deep_inside():
            raise KeyError("lost")

        MPIPoolExecutor().submit(deep_inside).result()
    """
    result = run_job(program, 2, check=False)
    assert result.status == 1 and "on rank 1" in result.stderr and "in deep_inside" in result.stderr


def test_a_replaced_pickler_carries_tasks(run_job):
    program = """
        import io, marshal, pickle, types
        from mpi4py import MPI
        from mpi4py.futures import MPIPoolExecutor

        def revive(code):
            return types.FunctionType(marshal.loads(code), globals())

        class LambdaPickler(pickle.Pickler):
            def reducer_override(self, obj):
                is_lambda = getattr(obj, "__name__", "") == "<lambda>"
                return (revive, (marshal.dumps(obj.__code__),)) if is_lambda else NotImplemented

        def dumps(obj):
            LambdaPickler(file := io.BytesIO()).dump(obj)
            return file.getvalue()

        MPI.pickle.__init__(dumps, pickle.loads)
        print(MPIPoolExecutor().submit(lambda: MPI.COMM_WORLD.rank).result())
    """
    assert run_job(program, 2).lines == ["1"]


def test_a_dead_worker_breaks_the_executor_and_hangs_nothing(run_job):
    program = """
        import os, time
        from mpi4py import MPI
        from mpi4py.futures import MPIPoolExecutor

        def die_once_told():
            MPI.COMM_WORLD.recv(source=0)
            os._exit(9)

        with MPIPoolExecutor(1) as executor:
            tasks = [executor.submit(die_once_told), *(executor.submit(time.sleep, 0.5) for _ in range(100))]
            MPI.COMM_WORLD.send(None, 1)
            print(type(tasks[0].exception()).__name__, type(tasks[-1].exception()).__name__)
    """
    assert run_job(program, 3, "--on-failure", "continue").lines == ["BrokenExecutor BrokenExecutor"]
