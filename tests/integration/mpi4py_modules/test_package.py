"""`import mpi4py` inside and outside a job, and `python -m mpi4py`."""

import sys

import pytest

from support.jobs import write_program
from support.processes import Process, tagwire


def python(*args, **options):
    return Process([sys.executable, *args], **options).wait()


def test_inside_a_job_every_mpi4py_module_is_ours(run_job):
    result = run_job(
        """
        import importlib, importlib.metadata, sys
        import mpi4py, mpi4py.rc
        assert not any(name.endswith(".MPI") for name in sys.modules)
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        assert sys.modules["mpi4py.MPI"] is MPI and not MPI.Is_initialized()
        assert MPI.Exception.__module__ == MPI.Intracomm.__module__ == "mpi4py.MPI"
        for name in ["", ".MPI", ".futures", ".futures.pool", ".util", ".util.pkl5", ".util.dtlib", ".util.pool",
                     ".util.sync", ".typing", ".run", ".bench"]:
            module = importlib.import_module("mpi4py" + name)
            assert module is sys.modules["tagwire.mpi" + name] and module.__name__ == "tagwire.mpi" + name
        try:
            import mpi4py.absent
        except ModuleNotFoundError as error:
            print(error.name, importlib.metadata.version("mpi4py") == mpi4py.__version__, mpi4py.get_config())
        """,
        1,
    )
    assert result.lines == ["mpi4py.absent True {}"]


def test_outside_a_job_nothing_is_shadowed():
    program = "import sys; from tagwire.mpi import MPI, futures; print(MPI.COMM_WORLD.size, 'mpi4py' in sys.modules)"
    assert python("-c", program).lines == ["1 False"]


def test_rc_refuses_an_unknown_option():
    from tagwire.mpi import Rc

    rc = Rc(threads=False)
    with pytest.raises(TypeError, match="initialise"):
        rc(finalize=False, initialise=False)
    with pytest.raises(TypeError, match="initialise"):
        rc.initialise = False
    assert (rc.threads, rc.finalize) == (False, None)


@pytest.mark.parametrize("form", ["file", "-m", "-c"])
def test_dash_m_runs_a_program_with_options(tmp_path, form):
    source = (
        "import sys; from mpi4py import MPI; print(__name__, sys.argv[1:], MPI.Query_thread() == MPI.THREAD_FUNNELED)"
    )
    path = write_program(tmp_path, source)
    program = {"file": [path], "-m": ["-m", "program"], "-c": ["-c", source]}[form]
    result = tagwire("run", "-n", 2, "-m", "mpi4py", "-rc", "thread_level=funneled", *program, "-x", cwd=path.parent)
    assert result.lines == ["__main__ ['-x'] True"] * 2


@pytest.mark.parametrize("start", [["-m"], [sys.executable, "-X", "utf8", "-m"]])
@pytest.mark.parametrize(("failure", "status"), [("1 / 0", 1), ("exit(5)", 5)])
def test_dash_m_ends_the_job_when_a_rank_fails(start, failure, status):
    source = f"from mpi4py import MPI; MPI.COMM_WORLD.recv() if MPI.COMM_WORLD.rank else {failure}"
    result = tagwire("run", "-n", 2, *start, "mpi4py", "-c", source, check=False)
    assert result.status == status
    assert ("ZeroDivisionError" in result.stderr) == (status == 1)


def test_dash_m_describes_itself_and_refuses_bad_usage():
    assert python("-m", "tagwire.mpi", "--version").lines == ["mpi4py 4.1.2"]
    assert python("-m", "tagwire.mpi", "--mpi-std-version").lines == ["MPI 3.1"]
    for args in ([], ["-m"], ["--frobnicate"], ["-rc", "speed=11", "-c", ""], ["-rc"]):
        result = python("-m", "tagwire.mpi", *args)
        assert result.status == 2 and "usage:" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_bench(ranks):
    def bench(*args):
        return tagwire("run", "-n", ranks, "-m", "mpi4py.bench", *args).lines

    assert [line.split()[5] for line in bench("helloworld")] == [str(rank) for rank in range(ranks)]
    assert bench("ringtest", "-n", 100_000, "-l", 3)[0].endswith(f"({ranks} processes, 100000 bytes)")
    assert [line.split()[0] for line in bench("pingpong", "-n", 4, "-l", 5, "--no-header")] == ["1", "2", "4"]
