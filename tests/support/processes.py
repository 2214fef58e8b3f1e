"""Starts processes, waits for them with deadlines, and finds those that were left behind."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TAGWIRE = str(Path(sys.executable).with_name("tagwire"))
OWNER_VARIABLE = "TEST_PROCESS_OWNER"
"""Every process that a test starts inherits this, whoever its parent becomes."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return self.stdout.splitlines()

    def json(self):
        return json.loads(self.stdout)

    def check(self, status=0):
        assert self.status == status, f"expected status {status}\n{self}"
        return self

    def __str__(self):
        return f"status {self.status}\n--- stdout\n{self.stdout[-6000:]}\n--- stderr\n{self.stderr[-6000:]}"


class Process:
    """Its output goes to files, so it never blocks and can be read at any time. `env` adds to ours; None removes."""

    def __init__(self, argv, *, env=None, cwd=None, stdin=None, **options):
        self.argv = [str(word) for word in argv]
        self._stdout, self._stderr = (tempfile.TemporaryFile("a+b") for _ in range(2))  # noqa: SIM115
        merged = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
        with tempfile.TemporaryFile() as given:
            if isinstance(stdin, str | bytes):
                given.write(stdin.encode() if isinstance(stdin, str) else stdin)
                given.seek(0)
                stdin = given
            streams = {"stdin": subprocess.DEVNULL if stdin is None else stdin, "stdout": self._stdout}
            self.popen = subprocess.Popen(
                self.argv, env=merged, cwd=cwd, **(streams | {"stderr": self._stderr} | options)
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return _contents(self._stdout)

    @property
    def stderr(self):
        return _contents(self._stderr)

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, text, count=1, timeout=60):
        """Until `text` has appeared `count` times on stdout and stderr together."""

        def seen():
            running = self.running
            found = self.stdout.count(text) + self.stderr.count(text) >= count
            assert found or running, f"ended without printing {text!r}\n{self._result()}"
            return found

        wait_until(seen, lambda: f"{text!r} from {self.argv}\n{self._result()}", timeout)

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.popen.kill()
        return self.wait()

    def wait(self, timeout=60):
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.argv} still ran after {timeout} s\n{self.kill()}") from None
        return self._result()

    def _result(self):
        return Result(self.popen.poll(), self.stdout, self.stderr)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def __del__(self):
        self._stdout.close()
        self._stderr.close()


def _contents(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def tagwire(*args, timeout=60, check=False, **options):
    with Process([TAGWIRE, *args], **options) as process:
        result = process.wait(timeout)
    return result.check() if check else result


def wait_until(condition, what="the condition", timeout=60):
    """The first true value of `condition()`. `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what() if callable(what) else what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return value


def stays_true(condition, seconds):
    """For what must not happen, where no event says that the time for it has passed."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.05)
    assert condition()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def process_state(pid):
    """Its letter in /proc, or None."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()
    except (OSError, IndexError):
        return None


def is_alive(pid):
    return process_state(pid) not in (None, "Z", "X")


def memory_of(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def peak_memory(pid):
    return memory_of(pid, "VmHWM")


def owned_by(owner):
    """The command lines, by pid, of live processes that have `owner` in `OWNER_VARIABLE`."""
    mark = f"{OWNER_VARIABLE}={owner}\0".encode()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                found[int(folder.name)] = (
                    (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
                )
    return found


@contextlib.contextmanager
def no_leaks(grace=10):
    """Fails if a process that was started inside outlives the block, and kills it."""
    owner, former = os.urandom(8).hex(), os.environ.get(OWNER_VARIABLE, "")
    os.environ[OWNER_VARIABLE] = owner
    try:
        yield
    finally:
        os.environ[OWNER_VARIABLE] = former
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not owned_by(owner), timeout=grace)
        leaked = owned_by(owner)
        for pid in leaked:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    assert not leaked, f"processes were left running: {leaked}"
