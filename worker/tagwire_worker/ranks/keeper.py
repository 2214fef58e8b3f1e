"""The parent of a job's ranks on one worker: a script, run as `keeper.py CONTROL PLAN`, with two descriptors.

It adopts the ranks' orphans and kills everything beneath it once the ranks have ended or the control socket closes. So
nothing outlives a worker, even one that got SIGKILL, and even a grandchild in a session of its own.

It reads signal orders, `(place or None, number)`, and reports `(event, place, value)`, all in marshal's format.
"""

import sys

if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]  # Its neighbours' names must not hide other modules.

import contextlib
import ctypes
import marshal
import os
import select
import signal
import socket
import time
from typing import NoReturn

Launch = tuple[list[str], dict[str, str], str, bool]
"""A rank's command, its additions to the environment, its folder, and whether it reads the keeper's stdin."""

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_OUTLIVED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
# Long enough for a `tee` to flush, or for multiprocessing's resource tracker to tidy up.
_ORPHAN_GRACE_SECONDS = 0.5

_libc = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


class Keeper:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._places: dict[int, int] = {}
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll = select.poll()
        self._poll.register(control, select.POLLIN)
        self._poll.register(self._wake_reader, select.POLLIN)
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_OUTLIVED_SIGNALS):
            signal.signal(number, lambda *_: None)

    def start(self, plan: list[Launch]) -> None:
        for place, launch in enumerate(plan):
            try:
                self._start_rank(place, launch)
            except OSError as error:
                self._report("unstartable", place, error.errno)
                return

    def watch(self) -> None:
        while self._places:
            if not self._wait(None):
                return
            self._reap()
        deadline = time.monotonic() + _ORPHAN_GRACE_SECONDS
        while self._reap() and (left := deadline - time.monotonic()) > 0 and self._wait(left):
            pass

    def kill_all(self) -> None:
        """A generation at a time: the children of the dead become the keeper's."""
        self._poll.unregister(self._control)
        while self._reap() and sum(_signal(pid, signal.SIGKILL) for pid in _children()):
            self._wait(1.0)

    def _start_rank(self, place: int, launch: Launch) -> None:
        stdout, stderr = os.pipe(), os.pipe()
        # A signal must wait until the child has dropped the keeper's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, _OUTLIVED_SIGNALS)
        pid = os.fork()
        if pid == 0:
            self._become_rank(place, launch, stdout[1], stderr[1])
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._places[pid] = place
        self._report("started", place, pid, stdout[0], stderr[0])
        for descriptor in (*stdout, *stderr):
            os.close(descriptor)

    def _become_rank(self, place: int, launch: Launch, stdout: int, stderr: int) -> NoReturn:
        argv, variables, folder, reads_stdin = launch
        status = 126
        try:
            os.setsid()
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ, *_OUTLIVED_SIGNALS):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            if not reads_stdin:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            os.chdir(folder)
            os.execvpe(argv[0], argv, os.environ | variables)
        except (OSError, ValueError) as error:
            status = 127 if isinstance(error, FileNotFoundError) else 126
            self._report("failed", place, f"cannot run {argv[0][:1000]}: {getattr(error, 'strerror', error)}")
        finally:
            os._exit(status)

    def _wait(self, seconds: float | None) -> bool:
        """Sleeps until a child ends or an order comes. False once the worker has gone."""
        for descriptor, _ in self._poll.poll(None if seconds is None else seconds * 1000):
            if descriptor == self._wake_reader:
                os.read(descriptor, 4096)
            elif not self._obey():
                return False
        return True

    def _obey(self) -> bool:
        try:
            wanted, number = marshal.loads(self._control.recv(256))
        except (EOFError, ConnectionError):
            return False
        for pid, place in self._places.items():
            if wanted in (None, place):
                _signal(pid, number)
        return True

    def _reap(self) -> bool:
        """False if no child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid in self._places:
                self._report("exited", self._places.pop(pid), os.waitstatus_to_exitcode(status))

    def _report(self, event: str, place: int, value: int | str | None, *descriptors: int) -> None:
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._control, [marshal.dumps((event, place, value))], descriptors)


def _signal(pid: int, number: int) -> bool:
    """To the group that `pid` leads, as a terminal would, or else to it alone."""
    for send in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            send(pid, number)
            return True
    return False


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    with open(int(sys.argv[2]), "rb") as file:
        plan = marshal.load(file)
    keeper = Keeper(control)
    keeper.start(plan)
    try:
        keeper.watch()
    finally:
        keeper.kill_all()
    os._exit(0)


if __name__ == "__main__":
    main()
