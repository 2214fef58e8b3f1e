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


def test_the_children_of_a_rank_and_of_multiprocessing_never_take_the_rank(run_job):
    program = f"""
        import multiprocessing, subprocess, sys

        def show(name):
            import tagwire
            print(name, tagwire.world().rank, tagwire.world().size)

        if __name__ == "__mp_main__":
            from mpi4py import MPI
        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                child = multiprocessing.get_context(method).Process(target=show, args=[method])
                child.start()
                child.join()
            show("rank")
            subprocess.run([sys.executable, "-c", {SHOW.format("subprocess")!r}], check=True)
    """
    children = [f"{kind} 0 1" for kind in ("subprocess", "fork", "spawn", "forkserver")] * 2
    result = run_job(program)
    assert (sorted(result.lines), result.stderr) == (sorted([*children, "rank 0 2", "rank 1 2"]), "")


@pytest.mark.parametrize(
    "start",
    [
        "os.execv(sys.executable, again)",
        "sys.exit(subprocess.call(again))",
        "subprocess.Popen(again); sys.exit()",
        "os.fork() and sys.exit()",
    ],
)
def test_the_first_process_to_join_is_the_rank(launch, start):
    program = f"""
        import os, subprocess, sys, time
        again = [sys.executable, __file__, "again"]
        if not sys.argv[1:]:
            os.environ["STARTED"] = str(os.getpid())
            {start}
        while {start.endswith("sys.exit()")} and os.path.exists("/proc/" + os.environ["STARTED"]):
            time.sleep(0.01)
        from mpi4py import MPI
        print("size", MPI.COMM_WORLD.allreduce(1))
    """
    job = launch(program)
    assert set(job.wait()) == {0}
    assert job.output.count("size 2") == 2


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("subprocess.run([sys.executable, '-c', 'from mpi4py import MPI']); import mpi4py.MPI", "before starting"),
        ("import mpi4py.MPI; os.execv(sys.executable, [sys.executable, '-c', 'import mpi4py.MPI'])", "call os.exec"),
    ],
)
def test_a_program_that_has_lost_its_rank_is_told(run_job, source, advice):
    assert advice in run_job(f"import os, subprocess, sys; {source}", check=False).check(1).stderr


@pytest.mark.parametrize(
    ("ending", "status"), [("os._exit(0)", 0), ("os.execvp('sleep', ['sleep', '1'])", 0), ("os._exit(6)", 6)]
)
def test_a_ranks_own_status_counts_under_a_wrapper(ending, status):
    program = f"import os, tagwire; tagwire.world().barrier(); {ending}"
    tagwire("run", "-n", 2, "sh", "-c", f'{sys.executable} -c "{program}"; sleep 1').check(status)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("return 3", 3),
        ("raise SystemExit(3)", 3),
        ("exit('why')", 1),
        ("sys.excepthook = print; 1 / 0", 1),
        ("_exit(4)", 4),
    ],
)
def test_a_wrapper_hides_no_way_of_failing(tmp_path, ending, status):
    lines = ["import sys, threading", "from os import _exit", "def main():", "  import tagwire"]
    lines += ["  threading.Thread(target=threading.Event().wait).start()", "  tagwire.world().barrier()"]
    lines += ["  try: sys.exit(9)", "  except SystemExit as caught: assert caught.code == 9", f"  {ending}"]
    (tmp_path / "p.py").write_text("\n".join([*lines, "sys.exit(main())"]))
    tagwire("run", "-n", 2, "sh", "-c", "python p.py | cat", cwd=tmp_path).check(status)


@pytest.mark.parametrize("command", ["setsid -f python p.py >$TAGWIRE_RANK 2>&1", "python p.py >$TAGWIRE_RANK 2>&1 &"])
def test_a_detached_rank_with_a_log_of_its_own_joins_and_has_its_traceback_there(tmp_path, command):
    (tmp_path / "p.py").write_text("import tagwire; raise ValueError(tagwire.world().allreduce(1))")
    assert "ValueError: 2" in tagwire("run", "-n", 2, "sh", "-c", command, cwd=tmp_path).check(1).stderr
    assert (tmp_path / "1").read_text().endswith("ValueError: 2\n")


@pytest.mark.parametrize(
    "command", ["env PYTHONPATH=. python", "env -u PYTHONPATH python", "python -I", "setsid python"]
)
def test_our_mpi4py_is_found_under_any_wrapper(tmp_path, command):
    (tmp_path / "p.py").write_text("from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))")
    assert tagwire("run", "-n", 2, *command.split(), "p.py", cwd=tmp_path).check().lines == ["2", "2"]


def test_outside_a_job_there_is_no_trace_of_it():
    program = "import importlib.util as u, sys; print(u.find_spec('mpi4py'), '_tagwire_site' in sys.modules)"
    assert Process([sys.executable, "-c", program]).wait().check().lines == ["None False"]


def test_another_environments_python_borrows_tagwire_and_keeps_its_own_sitecustomize(tmp_path, transport):
    Process([sys.executable, "-m", "venv", "--without-pip", tmp_path]).wait().check()
    site = next(tmp_path.glob("lib/*/site-packages"))
    (site / "mpi4py.py").write_text("raise SystemExit('the other MPI')")
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.CUSTOM = 'custom'")
    program = "import tagwire; from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), tagwire.world().size, CUSTOM)"
    command = ["-x", f"PYTHONPATH={tmp_path}", "--transport", transport, tmp_path / "bin/python", "-c", program]
    assert tagwire("run", "-n", 2, *command).check().lines == ["2 2 custom"] * 2


def test_a_python_of_another_version_is_told_what_to_install(tmp_path):
    Process([sys.executable, "-m", "venv", "--without-pip", tmp_path]).wait().check()
    program = """if True:
        import _imp
        _imp.extension_suffixes = lambda: [".cpython-399-x86_64-linux-gnu.so"]
        try:
            from mpi4py import MPI
        except ImportError:
            print("running alone")
    """
    result = tagwire("run", "-n", 2, tmp_path / "bin/python", "-c", program).check(1)
    assert f"install tagwire there too, with `{tmp_path}/bin/python -m pip install`" in result.stderr


def test_under_a_wrapper_the_first_to_join_is_the_rank():
    script = "; ".join(f'{sys.executable} -c "{SHOW.format(name)}"' for name in ("first", "second"))
    result = tagwire("run", "-n", 2, "sh", "-c", script, check=True)
    assert sorted(result.lines) == ["first 0 2", "first 1 2", "second 0 1", "second 0 1"]
    assert result.stderr.count("runs as a world of one") == 2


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
            for how in ([], ["env", python, "-m", "tagwire._rank.boot"])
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
    for module in ["numpy.version", *["tagwire.mpi._names"] * ("mpi4py" in opening)]:
        assert result.stderr.count(f" {module}\n") == (1 if shared else 3)


@pytest.mark.parametrize("flags", [[], ["--transport", "zmq"]])
def test_the_fork_server_starts_once_and_before_the_launcher_has_loaded_its_worker(tmp_path, flags):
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


def test_a_rank_with_another_build_of_tagwire_is_told_so():
    program = "from tagwire_common.protocol import control; control.BUILD = '0.0.1'; import tagwire; tagwire.world()"
    result = tagwire("run", "-n", 1, sys.executable, "-c", program).check(1)
    assert "this program imports tagwire 0.0.1, but its worker runs" in result.stderr
