"""The parent of a job's ranks on one worker: a script, run as `_keeper.py CONTROL PLAN`, with two descriptors.

It adopts the ranks' orphans and kills everything beneath it once the ranks have ended or the control socket closes. So
nothing outlives a worker, even one that got SIGKILL, and even a grandchild in a session of its own.

Python ranks are forked from it once it has imported their modules, so that a job pays for them only once.

On CONTROL it reads those modules' names, then a word that PLAN holds the ranks' launches, then signal orders,
`(place or None, number)`. It reports `(event, place, value)`. All are in marshal's format.
"""

import sys

if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]  # Its neighbours' names must not hide other modules.

import contextlib
import gc
import io
import marshal
import os
import select
import signal
import socket
import time
from typing import NoReturn

from tagwire._native import linux

Launch = tuple[list[str], dict[str, str], str, bool, bool]
"""A rank's command, additions to the environment and folder; whether it reads stdin; whether it may do without exec."""

BOOT = [sys.executable, "-m", "tagwire._boot"]

_OUTLIVED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
# Long enough for a `tee` to flush, or for multiprocessing's resource tracker to tidy up.
_ORPHAN_GRACE_SECONDS = 0.5


class Keeper:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._places: dict[int, int] = {}
        self._alone = len(os.listdir("/proc/self/task")) == 1  # A site hook's threads would not survive a fork.
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll = select.poll()
        self._poll.register(control, select.POLLIN)
        self._poll.register(self._wake_reader, select.POLLIN)
        linux.become_subreaper()
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_OUTLIVED_SIGNALS):
            signal.signal(number, lambda *_: None)

    def start(self, launches: list[Launch]) -> list[str] | None:
        """Also returns in each forked rank, with the arguments for `tagwire._boot`."""
        for place, launch in enumerate(launches):
            try:
                if self._start_rank(place, launch):
                    return launch[0][len(BOOT) :]
            except OSError as error:
                self._report("unstartable", place, error.errno)
                break
        return None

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

    def _start_rank(self, place: int, launch: Launch) -> bool:
        """True in the rank."""
        stdout, stderr = os.pipe(), os.pipe()
        # A signal must wait until the child has dropped the keeper's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, _OUTLIVED_SIGNALS)
        pid = os.fork()
        if pid:
            self._places[pid] = place
            self._report("started", place, pid, stdout[0], stderr[0])
        else:
            self._become_rank(place, launch, stdout[1], stderr[1])
        for descriptor in (*stdout, *stderr):
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return not pid

    def _become_rank(self, place: int, launch: Launch, stdout: int, stderr: int) -> None:
        argv, variables, folder, reads_stdin, may_fork = launch
        try:
            os.setpgid(0, 0)  # A session each would make them separate scheduling groups, which cannot yield to others.
            linux.set_parent_death_signal(signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, *_OUTLIVED_SIGNALS):
                signal.signal(number, signal.SIG_DFL)
            if not reads_stdin:
                with open(os.devnull, "rb") as nothing:
                    os.dup2(nothing.fileno(), 0)
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            os.chdir(folder)
            os.environ.update(variables)
            if not (may_fork and self._alone):
                _execute(argv)
        except (OSError, ValueError) as error:
            step = f"enter {folder}" if getattr(error, "filename", None) == folder != argv[0] else f"run {argv[0]}"
            self._report("failed", place, f"cannot {step[:1000]}: {getattr(error, 'strerror', error)}")
            os._exit(127 if isinstance(error, FileNotFoundError) else 126)
        self._control.close()
        os.close(self._wake_reader)
        os.close(self._wake_writer)
        _look_newly_started(argv)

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


def _execute(argv: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.execvp(argv[0], argv)


def _look_newly_started(argv: list[str]) -> None:
    """Leaves a forked rank as Python would have set it up, and shows `argv` to ps."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        raw = io.FileIO(descriptor, "w" if descriptor else "r", closefd=False)
        raw.name = f"<{name}>"
        buffer = io.BufferedReader(raw) if not descriptor else raw if old.write_through else io.BufferedWriter(raw)
        by_line = not old.write_through and (name == "stderr" or raw.isatty())
        new = io.TextIOWrapper(buffer, old.encoding, old.errors, "\n", by_line, old.write_through)
        vars(new)["mode"] = old.mode
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    if "numpy.random" in sys.modules:  # NumPy 1 seeds it on import.
        sys.modules["numpy.random"].seed()
    sys.orig_argv = list(argv)
    linux.set_command_line(os.fsencode("\0".join(argv)))


def _leave_session() -> None:
    """Goes where signals to the worker's process group, such as Ctrl-C, do not reach.

    `posix_spawn` can do this only in a Python that was built against glibc 2.26 or later. So the worker starts us with
    every signal blocked, and those that have come since were meant for it.
    """
    os.setsid()
    while signal.sigtimedwait(signal.sigpending(), 0):
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def main() -> list[str]:
    """Returns only in a forked rank."""
    _leave_session()
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    gc.disable()
    for module in marshal.loads(control.recv(4096)):
        with contextlib.suppress(Exception):  # The ranks will say what is wrong.
            __import__(module)
    gc.freeze()  # Collections in the ranks would copy these pages.
    gc.enable()
    if not control.recv(256):
        os._exit(0)
    with open(int(sys.argv[2]), "rb") as file:
        launches = marshal.load(file)
    keeper = Keeper(control)
    if (arguments := keeper.start(launches)) is not None:
        return arguments
    try:
        keeper.watch()
    finally:
        keeper.kill_all()
    os._exit(0)


if __name__ == "__main__":
    sys.argv[1:] = main()
    from tagwire import _boot

    if not sys.flags.safe_path:
        sys.path.insert(0, os.getcwd())  # As -m would have.
    sys.exit(_boot.main())
