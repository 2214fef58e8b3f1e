"""Which process is the rank."""

import sys
import textwrap

import pytest

from support.processes import TAGWIRE, Process, tagwire

SHOW = "import tagwire; comm = tagwire.world(); print('{}', comm.rank, comm.size)"


def test_64_ranks_finish_an_all_to_all(run_job):
    program = """
        import tagwire
        comm = tagwire.world()
        assert comm.alltoall([(comm.rank, to) for to in range(64)]) == [(source, comm.rank) for source in range(64)]
        print(comm.rank)
    """
    assert sorted(map(int, run_job(program, 64, timeout=110).lines)) == list(range(64))


def test_a_child_never_takes_its_parents_rank_even_if_it_asks_first(run_job):
    program = f"""
        import multiprocessing, subprocess, sys

        def show(name):
            import tagwire
            print(name, tagwire.world().rank, tagwire.world().size)

        if __name__ == "__main__":
            subprocess.run([sys.executable, "-c", {SHOW.format("subprocess")!r}], check=True)
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=show, args=[method])
                child.start()
                child.join()
            show("rank")
    """
    children = [f"{kind} 0 1" for kind in ("subprocess", "fork", "spawn")] * 2
    assert sorted(run_job(program).lines) == sorted([*children, "rank 0 2", "rank 1 2"])


def test_under_a_wrapper_the_first_to_join_is_the_rank():
    script = "; ".join(f'{sys.executable} -c "{SHOW.format(name)}"' for name in ("first", "second"))
    result = tagwire("run", "-n", 2, "sh", "-c", script, check=True)
    assert sorted(result.lines) == ["first 0 2", "first 1 2", "second 0 1", "second 0 1"]


def test_a_rank_killed_under_a_wrapper_that_goes_on_still_fails_the_job():
    program = (
        "import os, tagwire; c = tagwire.world(); c.barrier(); c.rank and os.kill(os.getpid(), 9); c.recv(timeout=600)"
    )
    result = tagwire("run", "-n", 2, "sh", "-c", f'{sys.executable} -c "{program}"; sleep 600')
    assert result.status != 0
    assert "rank 1" in result.stderr


def test_a_nested_run_is_a_fresh_job(run_job, tmp_path):
    (tmp_path / "inner.py").write_text(SHOW.format("inner"))
    program = f"""
        import subprocess, tagwire
        comm = tagwire.world()
        if comm.rank == 1:
            subprocess.run([{TAGWIRE!r}, "run", "-n", "3", "inner.py"], check=True)
        print("outer", comm.allreduce(1))
    """
    assert sorted(run_job(program, cwd=tmp_path).lines) == ["inner 0 3", "inner 1 3", "inner 2 3", "outer 2", "outer 2"]


def test_ranks_do_not_share_random_numbers(run_job):
    program = "import random, uuid, numpy.random; print(random.random(), numpy.random.rand(), uuid.uuid4(), sep='\\n')"
    assert len(set(run_job(program, 3).lines)) == 9


def test_a_malformed_greeting_does_not_disturb_the_job(run_job):
    program = """
        import os, socket, tagwire
        for garbage in (b"\\xff\\xff\\xff\\xff", b"\\x03\\0\\0\\0abc"):
            with socket.socket(socket.AF_UNIX) as door:
                door.connect("\\0" + os.environ["TAGWIRE_JOIN"].partition(":")[0])
                door.sendall(garbage)
                assert door.recv(1) == b""
        print(tagwire.world().allreduce(1))
    """
    assert run_job(program).lines == ["2", "2"]


def test_a_forked_rank_cannot_be_told_from_one_that_was_executed(tmp_path):
    (tmp_path / "which.py").write_text("import sys; print(sys.executable)")
    (tmp_path / "show.py").write_text(
        textwrap.dedent("""
        import gc, os, signal, sys
        for s in (sys.stdin, sys.stdout, sys.stderr, sys.__stdout__):
            print(s.name, s.mode, s.encoding, s.errors, s.line_buffering, s.write_through, s.seekable(), type(s.buffer))
        print([signal.getsignal(number) for number in range(1, 32)], signal.pthread_sigmask(signal.SIG_BLOCK, ()))
        print(sys.path, sys.argv, sys.orig_argv, sys.flags, gc.isenabled(), signal.set_wakeup_fd(-1))
        print(len(os.listdir("/proc/self/fd")), open("/proc/self/cmdline").read().rstrip("\\0"), "numpy" in sys.modules)
        """)
    )
    python = tagwire("run", "-n", 1, "which.py", cwd=tmp_path, check=True).stdout.strip()
    for unbuffered in ("1", ""):
        forked, executed = (
            tagwire("run", "-n", 1, "-x", f"PYTHONUNBUFFERED={unbuffered}", *how, "show.py", "a", cwd=tmp_path).check()
            for how in ([], ["env", python, "-m", "tagwire._boot"])
        )
        assert forked.lines == executed.lines


@pytest.mark.parametrize(
    ("opening", "shared"),
    [
        ('"""A docstring."""; import json; import numpy as np; from mpi4py import MPI', True),
        ("from numpy.linalg import norm", True),
        ("import os; os.environ['OPENBLAS_NUM_THREADS'] = '2'; import numpy", False),
        ("import settings, numpy", False),
    ],
)
def test_numpy_is_imported_once_for_all_ranks_unless_the_program_might_configure_it(tmp_path, opening, shared):
    (tmp_path / "settings.py").touch()
    (tmp_path / "p.py").write_text(f"{opening}\nimport tagwire; print(tagwire.world().allreduce(1))")
    variables = ["-x", "PYTHONPROFILEIMPORTTIME=1", "-x", "OMP_NUM_THREADS=1"]
    result = tagwire("run", "-n", 3, *variables, "p.py", cwd=tmp_path).check()
    assert result.lines == ["3"] * 3
    for module in ["numpy.version", *["tagwire.mpi._environment"] * ("mpi4py" in opening)]:
        assert result.stderr.count(f" {module}\n") == (1 if shared else 3)


@pytest.mark.parametrize("flags", [[], ["--transport", "zmq"]])
def test_the_keeper_starts_once_and_before_the_launcher_has_loaded_its_worker(tmp_path, flags):
    (tmp_path / "p.py").write_text("from mpi4py import MPI")
    (tmp_path / "launch.py").write_text(
        textwrap.dedent("""
        import sys
        from tagwire_cli.main import main

        sys.addaudithook(lambda event, _: event == "os.posix_spawn" and print("spawned", "msgspec" in sys.modules))
        main()
        """)
    )
    result = Process([sys.executable, "launch.py", "run", "-n", 2, *flags, "p.py"], cwd=tmp_path).wait().check()
    assert result.lines == ["spawned False"]
