"""Jobs run alike on every build and version of Python. `.ci/pythons` runs these on conda-forge's builds too."""

import os
import re
import sys
import textwrap

import pytest

from support.paths import ROOT
from support.processes import Process, tagwire

# What a Python lacks if it was built against glibc 2.17 and the kernel headers of its time, or without libffi.
OPTIONAL_NAMES = {
    "os": [
        *("memfd_create", "MFD_CLOEXEC", "copy_file_range", "getrandom", "statx", "RWF_NOWAIT"),
        *("pidfd_open", "P_PIDFD", "POSIX_SPAWN_CLOSEFROM"),
    ],
    "signal": ["pidfd_send_signal"],
}
SPARSE_BUILD = f"""
import os, signal, sys

for module, names in {OPTIONAL_NAMES}.items():
    for name in names:
        vars(sys.modules[module]).pop(name, None)
sys.modules.update(dict.fromkeys(["_ctypes", "_sqlite3", "_ssl", "_hashlib", "_bz2", "_lzma", "_uuid"]))

def posix_spawn(*arguments, real=os.posix_spawn, **options):
    if options.get("setsid"):
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return real(*arguments, **options)

os.posix_spawn = posix_spawn
"""


def site_hook(folder, source):
    """The variables with which every Python process runs `source` as it starts."""
    (folder / "sitecustomize.py").write_text(textwrap.dedent(source))
    return {"PYTHONPATH": folder}


def test_no_source_uses_what_some_builds_lack():
    names = [rf"\b{module}\.{name}\b" for module, names in OPTIONAL_NAMES.items() for name in names]
    optional = re.compile("|".join([*names, r"\bsetsid=", r"^\s*(?:import|from) ctypes\b"]), re.MULTILINE)
    folders = ("worker", "broker", "dashboard", "cli", "docker", "examples")
    sources = [path for folder in folders for kind in ("*.py", "*.pyx") for path in (ROOT / folder).rglob(kind)]
    assert sources
    uses = {str(path): found for path in sources if (found := optional.findall(path.read_text()))}
    assert not uses, "make these calls in tagwire/_native/linux.pyx"


@pytest.mark.parametrize("transport", ["auto", "zmq", "mixed"])
def test_both_apis_run_without_the_optional_parts_of_python(run_job, tmp_path, transport):
    program = """
        import sys, numpy, tagwire
        from mpi4py import MPI
        assert sys.modules["_ctypes"] is None
        comm = tagwire.world()
        right, left = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
        for length in (1, 1 << 20):
            assert (comm.sendrecv(numpy.full(length, comm.rank), right, left).data == left).all()
            total = numpy.empty(2 * length)
            MPI.COMM_WORLD.Allreduce(numpy.full(2 * length, 0.5), total)
            assert (total == 2).all()
        print(MPI.COMM_WORLD.allgather(comm.rank))
    """
    result = run_job(program, 4, transport=transport, env=site_hook(tmp_path, SPARSE_BUILD))
    assert (result.lines, result.stderr) == (["[0, 1, 2, 3]"] * 4, "")


def test_signals_for_the_launchers_group_miss_a_fork_server_that_is_still_starting(run_job, tmp_path):
    hook = """
        import os, signal, sys
        if sys.orig_argv[1].endswith("fork_server.py"):
            os.environ["FIRST_GROUP"] = str(os.getpgrp())
            for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGTERM, signal.SIGUSR1):
                os.kill(os.getpid(), number)
    """
    program = """
        import os, signal
        fork_server = os.getppid()
        first = int(os.environ["FIRST_GROUP"])
        print(os.getsid(0) == fork_server != first, signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    """
    assert run_job(program, env=site_hook(tmp_path, hook)).lines == ["True set()"] * 2


@pytest.mark.parametrize("form", [["program.py"], ["-m", "program"]])
@pytest.mark.parametrize("statement", ["steps: int = 3", "steps = 3"])
def test_the_main_module_is_as_python_makes_it(tmp_path, form, statement):
    (tmp_path / "program.py").write_text(
        textwrap.dedent(f"""
        import dataclasses, sys, typing
        {statement}

        @dataclasses.dataclass
        class Point:
            x: "Length"

        Length = float
        print(sorted(globals()), __name__, __package__, __file__, type(__loader__), type(__builtins__))
        print(typing.get_type_hints(sys.modules[__name__]), typing.get_type_hints(Point))
        """)
    )
    expected = Process([sys.executable, *form], cwd=tmp_path).wait().check().lines
    assert ("'steps': <class 'int'>" in expected[1]) == (":" in statement)
    assert tagwire("run", "-n", 1, *form, cwd=tmp_path, check=True).lines == expected


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_rank_can_have_a_process_pool_with_any_start_method(run_job, method):
    """The default is fork up to Python 3.13, and forkserver from 3.14."""
    program = f"""
        import multiprocessing
        from mpi4py import MPI

        def square(number):
            return number * number

        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                total = sum(pool.map(square, range(4)))
            print(MPI.COMM_WORLD.allreduce(total))
    """
    assert run_job(program).lines == ["28", "28"]


def test_the_options_of_mpi4py_are_known_by_their_annotations(run_job):
    program = """
        import mpi4py
        mpi4py.rc(thread_level="funneled")
        try:
            mpi4py.rc.thread = False
        except TypeError as error:
            print(error)
    """
    [line] = run_job(program, 1).lines
    assert "no option 'thread'; it has initialize, threads, thread_level" in line


@pytest.mark.parametrize(
    ("ending", "status"), [("sys.exit(3)", 3), ("try: sys.exit(3)\nexcept SystemExit: over.set()", 0)]
)
def test_under_a_wrapper_an_exit_is_told_from_one_that_was_caught(tmp_path, ending, status):
    """That is read from the bytecode, which changes with each version. The thread keeps a failed rank from ending."""
    opening = "import sys, threading, tagwire; tagwire.world(); over = threading.Event()"
    (tmp_path / "program.py").write_text(f"{opening}\nthreading.Thread(target=over.wait).start()\n{ending}\n")
    tagwire("run", "-n", 2, "sh", "-c", f"{sys.executable} program.py; true", cwd=tmp_path).check(status)


def test_a_rank_that_holds_the_gil_still_shows_its_stack(run_job):
    """That is read from faulthandler's text, which names the threads from Python 3.14."""
    program = """
        import itertools, tagwire

        def never_yield():
            sum(itertools.repeat(0))

        comm = tagwire.world()
        never_yield() if comm.rank else comm.recv(source=1)
    """
    report = run_job(program, 2, "--timeout", 5, check=False).check(124).stderr
    assert "in never_yield" in report


def test_a_deadlock_is_proven_and_its_line_shown(run_job, transport):
    program = "import tagwire\ncomm = tagwire.world()\ncomm.recv(source=1 - comm.rank)"
    assert "comm.recv(source=1 - comm.rank)" in run_job(program, transport=transport, check=False).check(123).stderr


def test_mpiexec_runs_a_job_with_nothing_on_the_path():
    folder = os.path.dirname(sys.executable)
    command = [f"{folder}/tagwire-mpiexec", "-n", 2, ROOT / "examples/pi_mpi4py.py"]
    assert "3.14159" in Process(command, env={"PATH": ""}).wait().check().stdout
