"""Spawning from plain `python`, and from a prompt."""

import signal
import subprocess
import sys

import pytest

from support.jobs import write_program
from support.processes import Process, is_alive
from support.spawning import ECHO, family


@pytest.fixture
def python(tmp_path):
    def start(source, *flags, **options):
        return Process([sys.executable, "-u", *flags, write_program(tmp_path, source)], **options)

    return start


def test_a_script_spawns_with_its_environment_and_folder_of_the_moment(python, tmp_path):
    parents = f"""
        print(ask_all(spawn(2)))
        os.environ["NEW"] = "set"; del os.environ["OLD"]; os.chdir({str(tmp_path)!r})
        print(ask_all(spawn(1)))
    """
    children = 'parent.recv(); parent.send([os.environ.get("OLD"), os.environ.get("NEW"), os.getcwd()], 0)'
    with python(family(parents, children), env={"OLD": "set"}, cwd="/") as script:
        result = script.wait().check()
    assert result.lines == [str([["set", None, "/"]] * 2), str([[None, "set", str(tmp_path)]])]
    assert not result.stderr


def test_a_script_waits_for_its_children_and_has_their_status(python):
    children = "parent.Disconnect(); time.sleep(1); print(os.getpid()); sys.exit(5)"
    with python(family("spawn().Disconnect()", children)) as script:
        assert not is_alive(int(script.wait().check(5).stdout))


@pytest.mark.parametrize(
    ("parents", "children", "status", "words"),
    [
        ("spawn(); time.sleep(600)", "raise ValueError('boom')", 1, "ValueError: boom"),
        ("spawn().recv()", "world.Abort(9)", 9, "aborted the job"),
        ("spawn().recv()", "parent.recv()", 123, "Deadlock"),
        ("spawn(); raise KeyError('own')", "time.sleep(600)", 1, "KeyError: 'own'"),
        ("spawn(); sys.exit('own words')", "time.sleep(600)", 1, "own words"),
        ("spawn(); world.Abort(4)", "time.sleep(600)", 4, "error code 4"),
        ("alone.Spawn('no-such-program')", "pass", 1, "no such command"),
    ],
)
def test_a_script_and_its_children_end_together(python, parents, children, status, words):
    with python(family(parents, children)) as script:
        assert script.wait().check(status).stderr.count(words)
        assert script.stderr.count("Traceback") <= 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_a_script_that_is_signalled(python, number):
    forked = "os.fork() or (time.sleep(3), os._exit(0))"  # It must not pass for the script.
    with python(family(f"children = spawn(2); {forked}; children.recv()", "print('up'); time.sleep(600)")) as script:
        script.wait_for("up", 2)
        script.signal(number)
        assert script.wait().status != 0


def test_the_universe_of_a_script_is_its_childrens_too(python):
    show = "print(world.Get_attr(MPI.UNIVERSE_SIZE), world.size)"
    with python(family(f"{show}; spawn(9, soft='1:9')", show), env={"MPIEXEC_UNIVERSE_SIZE": 4}) as script:
        assert script.wait().check().lines == ["4 1", *["4 3"] * 3]


def test_a_childs_failure_fails_only_its_test(tmp_path):
    child = write_program(tmp_path, family("pass", "parent.send(1 / parent.recv(), 0)"))
    (tmp_path / "test_child.py").write_text(
        "import sys, pytest\nfrom tagwire.mpi import MPI\n@pytest.mark.parametrize('number', [0, 1])\n"
        f"def test_child(number): assert MPI.COMM_SELF.Spawn(sys.executable, [{str(child)!r}]).sendrecv(number, 0)"
    )
    with Process([sys.executable, "-m", "pytest", "test_child.py"], cwd=tmp_path) as tests:
        shown = tests.wait().check(1).stdout
    assert "1 failed, 1 passed" in shown and "ZeroDivisionError" in shown


def test_a_script_says_that_its_launcher_has_died(python):
    kill = "from tagwire._rank import process; os.kill(process.config().worker_pid, 9)"
    with python(family(f"children = spawn(); {kill}; children.recv()", "time.sleep(600)")) as script:
        assert "launcher of this process's children has died" in script.wait().check(125).stderr


def test_a_prompt_outlives_its_childrens_failures(python):
    children = f"""
        if sys.argv[1:] == ["sleep"]: time.sleep(600)
        if sys.argv[1:] == ["raise"]: spawn(1, "sleep", comm=world); raise ValueError("boom")
        if sys.argv[1:] == ["abort"]: world.Abort(3) if world.rank else time.sleep(600)
        if sys.argv[1:] == ["exit"]: sys.exit()
        if sys.argv[1:] == ["wait"]: parent.recv(tag=9)
        {ECHO}
    """
    with python(family("path = __file__", children), "-i", stdin=subprocess.PIPE) as prompt:
        lines = [
            "__file__ = path; kept = spawn()",
            *(f"print(refusal(spawn(2, {how!r}).recv, source=0).split(':')[0])" for how in ("raise", "abort", "exit")),
            "print(refusal(spawn(1, 'wait').recv, source=0).split(':')[0])",
            "print(ask_all(kept, 1))",
            "print(ask_all(spawn(), 2))",
        ]
        prompt.popen.stdin.write("\n".join([*lines, ""]).encode())
        prompt.popen.stdin.close()
        result = prompt.wait().check()
    failed = "MPI_ERR_PROC_FAILED"
    assert result.lines == [*[failed] * 4, "[(0, 1)]", "[(0, 2)]"], result
    assert "ValueError: boom" in result.stderr and "Deadlock" in result.stderr


def test_a_lock_is_free_once_the_script_has_closed_its_file(python, tmp_path):
    parents = f"""
        import fcntl
        files = [open({str(tmp_path / "data")!r}, "w") for _ in range(2)]
        os.set_inheritable(files[0].fileno(), True)
        fcntl.flock(files[0], fcntl.LOCK_EX)
        children = spawn()
        files[0].close()
        fcntl.flock(files[1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        print(ask_all(children, "locked"))
    """
    with python(family(parents, ECHO)) as script:
        assert script.wait().check().lines == ["[(0, 'locked')]"]
