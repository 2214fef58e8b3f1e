"""The destructors of what a program leaves behind run while its rank is still in the job."""

import json
import signal
import sys
import zipfile
from textwrap import dedent

import pytest

from support.processes import TAGWIRE, Process

LIBRARY = """
import os

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

class AtEnd:
    def __init__(self, action, *arguments):
        self.action, self.arguments = action, arguments

    def __del__(self):
        self.action(*self.arguments)
"""
NATIVE = """
import os, sys, threading, time
import tagwire
from library import AtEnd, say
comm = tagwire.world()
rank = comm.rank
"""
MPI4PY = """
import numpy as np
from mpi4py import MPI
from library import AtEnd, say
comm = MPI.COMM_WORLD
rank = comm.rank
"""
ROUTES = ["auto", "zmq", "mixed"]


@pytest.fixture
def write(tmp_path):
    def write(*parts, **modules):
        for name, source in {"library": LIBRARY, "program": "".join(map(dedent, parts)), **modules}.items():
            (tmp_path / f"{name}.py").write_text(dedent(source))
        return tmp_path / "program.py"

    return write


def quiet(result):
    assert result.stderr == ""
    return sorted(result.lines)


def wrapped(ranks, program):
    """Runs it through a shell, so that no code of tagwire's is around the program."""
    return Process([TAGWIRE, "run", "-n", ranks, "sh", "-c", f"{sys.executable} {program}; exit $?"]).wait().check()


EVERY_PLACE = """
    import atexit, builtins, signal, weakref
    import holder, pinned

    def meet(place):
        assert comm.allgather(place) == [place] * comm.size
        if rank == 0:
            say(place)

    class Settings:
        attribute = AtEnd(meet, "class attribute")

    class Handler(AtEnd):
        def handle(self, *_):
            pass

    def generate():
        try:
            yield
        finally:
            meet("generator")

    first = AtEnd(meet, "global")
    holder.value = AtEnd(meet, "imported module")
    pinned.value = AtEnd(meet, "pinned module")
    pinned.watched = Settings()
    pinned.watcher = weakref.ref(pinned.watched, lambda _: meet("weak reference"))
    os.pinned = pinned
    ring = [AtEnd(meet, "cycle")]
    ring.append(ring)
    generator = generate()
    next(generator)
    local = threading.local()
    local.value = AtEnd(meet, "thread-local")
    builtins.shared = AtEnd(meet, "builtin")
    closed = Handler(meet, "exit handler")
    atexit.register(closed.handle)
    signal.signal(signal.SIGUSR1, Handler(meet, "signal handler").handle)
    os.settings = Settings
    sys.excepthook = lambda *_: None
"""
PLACES = [
    *("builtin", "class attribute", "cycle", "exit handler", "generator", "global", "imported module"),
    *("pinned module", "signal handler", "thread-local", "weak reference"),
]
HOLDERS = {"holder": "def function(): pass", "pinned": "def function(): pass"}


@pytest.mark.parametrize("route", ROUTES)
def test_a_destructor_can_communicate_wherever_its_object_is_kept(run_job, write, route):
    assert quiet(run_job(write(NATIVE, EVERY_PLACE, **HOLDERS), 3, transport=route)) == PLACES


def test_so_it_can_under_a_wrapper_script_and_in_plain_python(write):
    program = write(NATIVE, EVERY_PLACE, **HOLDERS)
    assert quiet(wrapped(2, program)) == PLACES
    assert quiet(Process([sys.executable, program]).wait().check()) == PLACES


def test_the_owner_of_an_arrays_memory_goes_with_the_array_and_no_sooner(run_job, write):
    program = write(
        MPI4PY,
        """
        if rank:
            memory = AtEnd(comm.send, "memory", 0)
            memory.bytes = np.ones(1)
            memory.__array_interface__ = memory.bytes.__array_interface__
            array = np.asarray(memory)
            user = AtEnd(lambda: comm.send("user", 0))
        else:
            say(comm.recv(), comm.recv())
        """,
    )
    assert quiet(run_job(program, 2)) == ["user memory"]


# Among modules that have functions, Python's own order depends on when it last collected garbage.
ORDERS = {
    "functions": """
        a = AtEnd(say, "a")
        b = AtEnd(lambda _: say("b"), a)
        class C:
            c = AtEnd(say, "c")
        def generate():
            try:
                yield
            finally:
                say("d")
        d = generate()
        next(d)
    """,
    "no functions": """
        import holder, weakref
        a = AtEnd(say, "a")
        b = AtEnd(say, "b")
        b.uses = a
        c = AtEnd(say, "c")
        watcher = weakref.ref(c, holder.gone)
    """,
    "a daemon thread in the module": """
        import holder, threading, time
        a = AtEnd(say, "a")
        began = threading.Event()
        threading.Thread(target=lambda: (began.set(), time.sleep(600)), daemon=True).start()
        began.wait()
    """,
}


@pytest.mark.parametrize("case", ORDERS)
def test_destructors_run_as_they_do_without_tagwire(run_job, write, case):
    holder = "from library import *\nvalue = AtEnd(say, 'holder')\ndef gone(_): say('gone')"
    program = write("from library import AtEnd, say\n", ORDERS[case], holder=holder)
    expected = Process([sys.executable, program]).wait().check().lines
    result = run_job(program, 1)
    assert expected and (result.lines, result.stderr) == (expected, "")


def test_files_are_open_for_destructors_and_are_flushed_afterwards(run_job, write, tmp_path):
    program = write(
        NATIVE,
        """
        log = open(sys.argv[1], "w")
        log.write("begun\\n")
        last = AtEnd(lambda: log.write(f"ended {comm.allreduce(1)}\\n"))
        """,
    )
    assert quiet(run_job(program, 1, args=[tmp_path / "log"])) == []
    assert (tmp_path / "log").read_text() == "begun\nended 1\n"


@pytest.mark.parametrize("destructor", ["", "last = AtEnd(int)"])
def test_an_annotation_does_not_keep_an_unclosed_file_from_being_flushed(run_job, write, tmp_path, destructor):
    program = """
        import typing

        class Node:
            def link(self, other): pass

        typing.Optional[Node]
        log = open(sys.argv[1], "w")
        log.write("written")
    """
    run_job(write(NATIVE, program, destructor), 1, args=[tmp_path / "log"])
    assert (tmp_path / "log").read_text() == "written"


@pytest.mark.parametrize("route", ROUTES)
def test_every_kind_of_call_works_in_a_destructor(run_job, write, route):
    program = write(
        MPI4PY,
        """
        class Point:
            pass

        class Solver:
            def __init__(self):
                self.comm = comm.Dup()
                self.comm.Attach_buffer(bytearray(1 << 20))
                self.into = np.zeros(1, int)
                self.persistent = self.comm.Recv_init(self.into, (rank - 1) % 3, 9)

            def __del__(self):
                own, after, before = self.comm, (rank + 1) % 3, (rank - 1) % 3
                assert not MPI.Is_finalized()
                assert type(own.sendrecv(Point(), after, source=before)) is Point
                large, into = np.full(1 << 20, rank), np.empty(1 << 20, int)
                MPI.Request.Waitall([own.Irecv(into, before), own.Isend(large, after)])
                assert (into == before).all()
                own.Iallreduce(large, into).Wait()
                assert (into == 3).all()
                self.persistent.Start()
                own.Bsend(np.array([rank]), after, 9)
                self.persistent.Wait()
                assert self.into[0] == before
                half = own.Split(rank % 2)
                assert half.Dup().allreduce(1) == 2 - rank % 2
                half.Free()
                own.Barrier()
                own.Free()
                MPI.Finalize()
                say(MPI.Is_finalized())

        solver = Solver()
        """,
    )
    assert quiet(run_job(program, 3, transport=route)) == ["True"] * 3


@pytest.mark.parametrize("route", ROUTES)
def test_first_contact_and_first_imports_can_be_in_a_destructor(run_job, write, route):
    program = write(
        NATIVE,
        """
        def finish():
            import fractions, numpy
            say(comm.dup().allreduce(fractions.Fraction(1, 3)), comm.allreduce(numpy.ones(2)))

        last = AtEnd(finish)
        """,
    )
    assert quiet(run_job(program, 3, transport=route)) == ["1 [3. 3.]"] * 3


@pytest.mark.skipif(sys.version_info[:2] == (3, 12), reason="Python 3.12 starts no thread once the program has ended")
def test_a_destructor_can_be_the_first_to_use_mpi(run_job, write):
    program = """
        from library import AtEnd, say

        def finish():
            from mpi4py import MPI
            say(MPI.COMM_WORLD.allreduce(1))

        last = AtEnd(finish)
    """
    assert quiet(run_job(write(program), 2, transport="zmq")) == ["2", "2"]


@pytest.mark.parametrize("route", ROUTES)
def test_unwaited_sends_are_delivered_or_listed_and_release_finalize(run_job, write, route):
    program = write(
        MPI4PY,
        """
        if rank:
            last = AtEnd(lambda: [comm.isend(bytes(n), 0, tag) for tag in (1, 2) for n in (1, 3_000_000)])
        else:
            say([len(comm.recv(source=source, tag=1)) for source in (1, 2) for _ in range(2)])
            MPI.Finalize()
        """,
    )
    result = run_job(program, 3, transport=route)
    assert result.lines == ["[1, 3000000, 1, 3000000]"]
    assert "4 messages were never received" in result.stderr


def test_a_destructors_calls_are_traced(run_job, write, tmp_path):
    program = write(NATIVE, "last = AtEnd(lambda: comm.recv(0) if rank else comm.send(1, 1, sync=True))")
    run_job(program, 2, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ranks = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert {("rank 0", "send"), ("rank 1", "recv")} <= {(ranks[event["pid"]], event["name"]) for event in events}


@pytest.mark.parametrize("route", ["auto", "mixed"])
@pytest.mark.parametrize(("action", "error"), [("os._exit(3)", "PeerFailed"), ("own.revoke()", "Revoked")])
def test_a_destructor_hears_of_a_death_or_a_revoke(run_job, write, route, action, error):
    program = write(
        NATIVE,
        f"""
        def finish(own):
            if rank == 0:
                comm.recv(1), comm.recv(2)
                return {action}
            comm.send(None, 0)
            try:
                own.barrier()
            except tagwire.Error as error:
                say(type(error).__name__)

        last = AtEnd(finish, comm.dup())
        """,
    )
    assert run_job(program, 3, "--on-failure", "continue", transport=route, check=False).lines == [error] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("last = AtEnd(lambda: comm.recv(1 - rank))", "receive cycle"),
        ("last = rank and AtEnd(lambda: comm.recv(0))", "rank 0, which has exited"),
    ],
)
def test_a_deadlock_in_a_destructor_is_diagnosed(run_job, write, line, cause):
    result = run_job(write(NATIVE, line), 2, check=False).check(123)
    assert cause in result.stderr and line in result.stderr


def test_a_slow_destructor_is_no_deadlock(run_job, write):
    program = write(
        NATIVE,
        """
        class Slow:
            __del__ = staticmethod(__import__("functools").partial(time.sleep, 0 if rank else 5))  # It has no frame.

        slow, last = Slow(), AtEnd(lambda: say(comm.allreduce(1)))
        """,
    )
    assert quiet(run_job(program, 2)) == ["2", "2"]


def test_a_failing_rank_does_not_wait_in_its_destructors(run_job, write):
    program = write(NATIVE, "last = AtEnd(comm.recv)\nsys.exit(7) if rank else time.sleep(600)")
    run_job(program, 2, check=False).check(7)


def test_ctrl_c_ends_ranks_that_wait_in_destructors(start_job, write):
    program = write(NATIVE, "first, second = (AtEnd(lambda: (say('waiting'), comm.recv())) for _ in range(2))")
    job = start_job(program, 2, "--on-deadlock", "wait")
    job.wait_for("waiting", 2)
    job.signal(signal.SIGINT)
    assert job.wait().check(130).lines == ["waiting"] * 2


@pytest.mark.parametrize("route", ["auto", "zmq"])
def test_daemon_threads_are_not_disturbed(run_job, write, route):
    chores = """
        import tagwire

        class Tool:
            usable = True

            def __del__(self):
                self.usable = False

        tool = Tool()

        def copy(comm, began):
            large = bytes(32 << 20)
            while True:
                import library
                request = comm.isend(large, comm.rank)
                assert tool.usable and len(comm.recv(comm.rank).data) == len(large) and library.say
                request.wait()
                began.set()
    """
    program = write(
        NATIVE,
        """
        import chores

        class Note:
            def __del__(self):
                time.sleep(0.2)
                say(comm.allreduce(1))

        began = threading.Event()
        threading.Thread(target=comm.dup().recv, daemon=True).start()
        threading.Thread(target=chores.copy, args=(comm.split(rank), began), daemon=True).start()
        began.wait()
        last = Note()
        """,
        chores=chores,
    )
    result = run_job(program, 2, transport=route)
    assert result.lines == ["2", "2"]
    # The copying thread may be stopped between its send and its receive.
    assert result.stderr == "" or ("never received" in result.stderr and "Traceback" not in result.stderr)


def test_a_forked_childs_destructors_do_not_speak_for_the_rank(run_job, write):
    program = write(
        NATIVE,
        """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def finish():
            try:
                say(comm.allreduce(1))
            except tagwire.Error as error:
                say(error)

        def fork():
            if child := os.fork():
                os.waitpid(child, 0)

        last = AtEnd(finish)
        fork()
        """,
    )
    assert quiet(run_job(program, 2)) == ["2", "2", *["a forked child cannot use its parent's communicators"] * 2]


def test_what_a_daemon_thread_can_reach_lives_as_long_as_it_runs(run_job, write):
    solver = """
        class Grid:
            is_freed = False

            def __del__(self):
                self.is_freed = True

        grid = Grid()
    """
    program = write(
        NATIVE,
        """
        import solver

        def monitor():
            while True:
                if solver.grid.is_freed:
                    os._exit(9)
                time.sleep(0.001)

        threading.Thread(target=monitor, daemon=True).start()
        if rank:
            comm.isend(bytes(1 << 20), 0)
        else:
            time.sleep(1)  # A slow receiver keeps rank 1 in its exit, while its monitor goes on looking.
            say(comm.recv().nbytes > 0)
        """,
        solver=solver,
    )
    assert quiet(run_job(program, 2)) == ["True"]


def test_an_owner_goes_before_what_it_holds_in_a_module_that_a_hook_keeps_alive(run_job, write, tmp_path):
    results = f"""
        import zipfile
        from library import AtEnd, say
        archive = zipfile.ZipFile({str(tmp_path / "results.zip")!r}, "w")
        inner = AtEnd(lambda archive: (archive.writestr("inner", "1"), say("inner")), archive)
        outer = AtEnd(lambda inner: say("outer"), inner)
    """
    program = write(NATIVE, "import results\nsys.excepthook = lambda *_: None", results=results)
    result = run_job(program, 1)
    assert (result.lines, result.stderr) == (["outer", "inner"], "")
    assert zipfile.ZipFile(tmp_path / "results.zip").namelist() == ["inner"]


def test_a_destructor_may_close_the_file_behind_a_replaced_stdout(run_job, write):
    program = write(
        NATIVE,
        """
        log = open(os.devnull, "w")
        closer = AtEnd(log.close)

        class Tee:
            write, flush = log.write, log.flush

        sys.stdout = Tee()
        """,
    )
    assert quiet(run_job(program, 1)) == []
