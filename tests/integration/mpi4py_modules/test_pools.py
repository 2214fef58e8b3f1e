"""The workers that MPIPoolExecutor spawns, and its options."""

import sys
import zipfile

import pytest

from support.jobs import write_program
from support.pools import pool_program
from support.processes import Process, tagwire

WORLDS = """
    def world(_=None):
        return get_comm_workers().allgather(MPI.COMM_WORLD.rank)
"""


def test_each_rank_has_a_pool_of_its_own(run_job, transport):
    main = """
        rank = MPI.COMM_WORLD.rank
        with MPIPoolExecutor(rank + 1) as executor:
            print(rank, list(executor.map(abs, range(rank, 6, 2))), next(executor.map(world, range(rank + 1))))
        MPI.COMM_WORLD.barrier()
    """
    result = run_job(pool_program(main, WORLDS), 2, transport=transport)
    assert sorted(result.lines) == ["0 [0, 2, 4] [0]", "1 [1, 3, 5] [0, 1]"]


@pytest.mark.parametrize(
    ("universe", "env", "expected"), [(4, {}, 3), (1, {}, 1), (4, {"MPI4PY_FUTURES_MAX_WORKERS": 2}, 2)]
)
def test_the_default_size(run_job, universe, env, expected):
    main = """
        with MPIPoolExecutor() as executor:
            pids = set(executor.map(pid, range(executor.num_workers)))
            print(executor.num_workers, len(pids - {os.getpid()}))
    """
    program = pool_program(main, "def pid(_): get_comm_workers().barrier(); return os.getpid()")
    assert run_job(program, 1, "-usize", universe, env=env).lines == [f"{expected} {expected}"]


def test_pools_inside_workers_take_only_the_room_that_is_left(run_job):
    inner = """
        def inner(number):
            with MPIPoolExecutor() as executor:
                sizes = get_comm_workers().allgather(executor.num_workers)
                return sorted(sizes), executor.submit(double, number).result()

        def double(number):
            return 2 * number
    """
    program = pool_program("print(list(MPIPoolExecutor(2).map(inner, [1, 2])))", inner)
    assert run_job(program, 1, "-usize", 6).lines == ["[([1, 3], 2), ([1, 3], 4)]"]


def test_threads_start_pools_side_by_side_and_share_one(run_job):
    main = """
        from concurrent.futures import ThreadPoolExecutor

        def use(number):
            with MPIPoolExecutor(1, env={"OWN": str(number)}) as own:
                return own.submit(os.getenv, "OWN").result(), sum(shared.submit(abs, -n).result() for n in range(300))

        with MPIPoolExecutor(2) as shared, ThreadPoolExecutor(3) as threads:
            print(list(threads.map(use, range(3))))
    """
    assert run_job(pool_program(main), 1).lines == [str([(str(number), 44850) for number in range(3)])]


def test_an_idle_worker_takes_a_task_while_another_is_busy(run_job):
    meet = "def meet(): return get_comm_workers().allreduce(1)"
    main = """
        with MPIPoolExecutor(2) as executor:
            for pause in [0.1, *[0.0005] * 100, *[0] * 200]:
                first = executor.submit(meet)
                time.sleep(pause)
                assert (executor.submit(meet).result(), first.result()) == (2, 2)
        print("met")
    """
    assert run_job(pool_program(main, meet), 1).lines == ["met"]


def test_options_hold_for_their_executor_alone(run_job, tmp_path):
    (tmp_path / "extra.py").write_text("NAME = 'extra'")
    look = """
        AT_IMPORT = __name__, globals().get("GIVEN"), os.environ.get("LINES"), os.getcwd(), sys.argv[1:]

        def look():
            return *AT_IMPORT, sys.flags.optimize, sys._xoptions, sys.pycache_prefix, os.environ.get("HINT")

        def extra():
            return __import__("extra").NAME
    """
    main = f"""
        folder, text = {str(tmp_path)!r}, "a\\nb=" * 2000
        options = dict(globals=[("GIVEN", 1)], env={{"LINES": text, "PYTHONPYCACHEPREFIX": folder}}, wdir=folder)
        options |= dict(path=[folder], python_args=["-O", "-Xown=1"], mpi_info={{"env": "HINT=2"}}, backoff=0.1)
        with MPIPoolExecutor(1, **options) as special, MPIPoolExecutor(1) as plain:
            seen = special.submit(look).result()
            assert seen == ("__worker__", 1, text, folder, ["word"], 1, {{"own": "1"}}, folder, "2"), seen
            seen = plain.submit(look).result()
            assert seen == ("__worker__", *look()[1:]) and "LINES" not in os.environ, seen
            print(special.submit(extra).result(), type(plain.submit(extra).exception()).__name__)
    """
    result = run_job(pool_program(main, look), 1, args=["word"], env={"LINES": None})
    assert result.lines == ["extra ModuleNotFoundError"]


def test_workers_get_the_interpreters_flags(tmp_path):
    look = "def look(): return sys.flags.optimize, sys.warnoptions, sys._xoptions"
    path = write_program(tmp_path, pool_program("print(MPIPoolExecutor(1).submit(look).result())", look))
    result = tagwire("run", "-n", 1, sys.executable, "-OO", "-Wignore", "-Xown", path, check=True)
    assert result.lines == ["(2, ['ignore'], {'own': True})"]


def test_python_exe_may_be_another_environments(run_job, tmp_path):
    Process([sys.executable, "-m", "venv", "--without-pip", tmp_path / "other"]).wait().check()
    look = (
        "def look(): return os.path.basename(sys.prefix), bool(__import__('importlib.util').util.find_spec('pytest'))"
    )
    main = "print(MPIPoolExecutor(1, python_exe='other/bin/python', wdir='/').submit(look).result())"
    assert run_job(pool_program(main, look), 1, cwd=tmp_path).lines == ["('other', False)"]


@pytest.mark.parametrize("form", ["module", "folder", "zip", "mpi4py", "plain python"])
def test_workers_import_the_program_however_it_was_run(tmp_path, form):
    main = """
        os.chdir("/")
        print(MPIPoolExecutor(1).submit(Point, 1).result() == Point(1))
    """
    origin = ".origin" if form == "module" else "origin"
    source = pool_program(main, f"from {origin} import dataclass\n@dataclass\nclass Point:\n    x: int\n")
    files = {"__main__.py": source, "origin.py": "from dataclasses import dataclass"}
    (tmp_path / "app").mkdir()
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        for name, text in files.items():
            (tmp_path / "app" / name).write_text(text)
            archive.writestr(name, text)
    forms = {"module": ["-m", "app"], "folder": ["app"], "zip": ["app.zip"], "mpi4py": ["-m", "mpi4py", "app"]}
    launcher = [sys.executable, "-m", "tagwire_cli", "run", "-n", 1] * (form in forms)
    with Process([*launcher, sys.executable, *forms.get(form, ["app/__main__.py"])], cwd=tmp_path) as process:
        assert process.wait().check().lines == ["True"]


def test_a_function_that_workers_lack_is_explained(run_job):
    main = """
        def guarded():
            pass

        print(*MPIPoolExecutor(1).submit(guarded).exception().__notes__)
        print(*MPIPoolExecutor(1, main=False).submit(world).exception().__notes__)
    """
    guarded, without_main = run_job(pool_program(main, WORLDS), 1).lines
    assert "outside `if __name__" in guarded and "main=False" in without_main


def test_a_missing_main_guard_is_named(run_job):
    program = "from mpi4py import futures; futures.MPIPoolExecutor(2).submit(abs, 1).result()"
    assert "if __name__ == '__main__'" in run_job(program, 1, check=False).check(1).stderr


def test_an_exception_shows_where_the_worker_raised_it(run_job):
    program = pool_program("MPIPoolExecutor(1).submit(deep_inside).result()", "def deep_inside(): raise KeyError()")
    stderr = run_job(program, 1, check=False).check(1).stderr
    assert "on rank 1" in stderr and "in deep_inside" in stderr


def test_an_mpi_error_reaches_a_program_that_has_no_mpi4py(tmp_path):
    main = "print(type(MPIPoolExecutor(1).submit(misuse).exception()) is MPI.Exception)"
    path = write_program(tmp_path, pool_program(main, "def misuse(): MPI.COMM_WORLD.send(None, 99)"))
    with Process([sys.executable, path]) as process:
        assert process.wait().check().lines == ["True"]


def test_large_arguments_and_results_arrive_whole(run_job, transport):
    main = """
        import numpy as np

        arrays = [np.arange(1 << 20) + number for number in range(6)]
        with MPIPoolExecutor(2) as executor:
            print(all(np.array_equal(-a, b) for a, b in zip(arrays, executor.map(np.negative, arrays), strict=True)))
    """
    assert run_job(pool_program(main), 1, transport=transport).lines == ["True"]


def test_use_pkl5_chooses_between_the_two_picklers(run_job):
    main = """
        import pickle
        from mpi4py.util import pkl5

        def pickler(name):
            return lambda value, *_, **__: used.add(name) or pickle.dumps(value)

        MPI.pickle.__init__(pickler("MPI"), pickle.loads)
        pkl5.pickle.__init__(pickler("pkl5"), pickle.loads)
        for options in {"use_pkl5": False}, {}:
            used = set()
            print(MPIPoolExecutor(1, **options).submit(abs, -1).result(), *used)
    """
    assert run_job(pool_program(main), 1, env={"MPI4PY_FUTURES_USE_PKL5": "Yes"}).lines == ["1 MPI", "1 pkl5"]


def test_bad_options_are_refused_by_name(run_job):
    main = """
        def refusal(**options):
            try:
                MPIPoolExecutor(**options).submit(abs, 1).result()
            except Exception as error:
                return f"{type(error).__name__}: {error}"

        for options in [
            {"max_workers": 0}, {"env": {"A": 1}}, {"env": {"A=": ""}}, {"python_args": "-O"}, {"service": "name"},
            {"python_exe": "/no/python"}, {"wdir": "/no/folder"},
        ]:
            print(refusal(**options))
        os.environ["MPI4PY_FUTURES_MAX_WORKERS"] = "many"
        print(refusal())
    """
    causes = ["max_workers", "'A': 1", "'A='", "['-O']", "another job", "/no/python", "/no/folder", "'many'"]
    for cause, line in zip(causes, run_job(pool_program(main), 1).lines, strict=True):
        assert cause in line


def test_the_server_does_not_run_by_itself():
    assert "-m mpi4py.futures PROG.py" in tagwire("run", "-n", 1, "-m", "mpi4py.futures.server").check(2).stderr


@pytest.mark.parametrize("how", [["-n", 1], ["-n", 2, "-m", "mpi4py.futures"]])
def test_globals_from_the_programs_own_modules_and_a_relative_folder(tmp_path, how):
    main = """
        for _ in range(2):
            with MPIPoolExecutor(1, globals={"GIVEN": settings.Settings()}, wdir="inner") as executor:
                print(*executor.submit(look).result())
    """
    look = """
        import settings

        def look():
            return GIVEN.size, os.path.basename(os.getcwd())
    """
    (tmp_path / "inner").mkdir()
    (tmp_path / "settings.py").write_text("class Settings: size = 5")
    (tmp_path / "main.py").write_text(pool_program(main, look))
    assert tagwire("run", *how, "main.py", cwd=tmp_path).lines == ["5 inner"] * 2


def test_an_exception_that_refuses_assignment_fails_only_its_task(run_job):
    frozen = """
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class Frozen(Exception):
            pass

        def fail():
            raise Frozen
    """
    main = """
        with MPIPoolExecutor(1) as executor:
            print(repr(executor.submit(fail).exception()), executor.submit(abs, -1).result())
    """
    assert run_job(pool_program(main, frozen), 1).lines == ["Frozen() 1"]
