"""The parent of a job's ranks on one worker: a script, run as `fork_server.py CONTROL PLAN`, with two descriptors.

It adopts the ranks' orphans, and kills everything beneath it once the control socket closes. So nothing outlives a
worker, even one that got SIGKILL, and even a grandchild in a session of its own.

Python ranks are forked from it once it has imported their modules, so that a job pays for them only once.

On CONTROL it reads those modules' names, then a word that PLAN holds the ranks' launches, then orders to signal,
`(number, targets, relayed)`. It reports `(event, local_rank, value)`. All are in marshal's format.

One that gets descriptors instead of that word is a template, and starts no ranks. For each such pair, CONTROL and PLAN,
it forks a fork server, which first reports its pid. That spares a job's spawned worlds the imports.
"""

import sys

if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]  # Its neighbours' names must not hide other modules.

import contextlib
import gc
import marshal
import os
import select
import signal
import socket
import time
from typing import NamedTuple, NoReturn

from tagwire._native import linux

BOOT = [sys.executable, "-m", "tagwire._rank.boot"]
OUTLIVED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)

_LONGEST_ORDER = 1 << 19
_RELAY_SECONDS = 0.1
_SAME_SIGNAL_SECONDS = 2.0


class Launch(NamedTuple):
    argv: list[str]
    variables: dict[str, str | None]
    """Changes to the environment. None removes a variable."""
    folder: str
    may_fork: bool
    """It can do without exec."""
    stdin: str | None = os.devnull
    """A file, or None for the fork server's own."""
    terminals: tuple[bool, bool] = (False, False)
    """Whether stdout and stderr are to be terminals."""
    window: tuple[int, int] = (0, 0)
    """Their rows and columns."""
    cpus: tuple[int, ...] = ()


class ForkServer:
    def __init__(self, control: socket.socket, alone: bool) -> None:
        self._control = control
        self._local_ranks: dict[int, int] = {}
        self._alone = alone
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll = select.poll()
        self._poll.register(control, select.POLLIN)
        self._poll.register(self._wake_reader, select.POLLIN)
        self._ignored = [number for number in OUTLIVED_SIGNALS if signal.getsignal(number) == signal.SIG_IGN]
        self._signalled_at: dict[int, float] = {}
        linux.become_subreaper()
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *OUTLIVED_SIGNALS):
            signal.signal(number, lambda number, _: self._signalled_at.update({number: time.monotonic()}))

    def start(self, launches: list[Launch]) -> list[str] | None:
        """Also returns in each forked rank, with the arguments for `tagwire._rank.boot`."""
        for local_rank, launch in enumerate(launches):
            try:
                if self._start_rank(local_rank, launch):
                    return launch.argv[len(BOOT) :]
            except OSError as error:
                self._report("unstartable", local_rank, error.errno)
                break
        return None

    def watch(self) -> None:
        """Until no descendant is left, or the worker has had enough."""
        while self._reap() and self._wait(None):
            pass

    def kill_all(self) -> None:
        """A generation at a time: the children of the dead become the fork server's."""
        self._poll.unregister(self._control)
        while self._reap() and sum(_signal(-pid, signal.SIGKILL) for pid in _children()):
            self._wait(1.0)

    def _start_rank(self, local_rank: int, launch: Launch) -> bool:
        """True in the rank."""
        stdout, stderr = (_open_output(is_terminal, launch.window) for is_terminal in launch.terminals)
        # A signal must wait until the child has dropped the fork server's handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, OUTLIVED_SIGNALS)
        pid = os.fork()
        if pid:
            self._local_ranks[pid] = local_rank
            self._report("started", local_rank, pid, stdout[0], stderr[0])
        else:
            self._become_rank(local_rank, launch, stdout[1], stderr[1])
        for descriptor in (*stdout, *stderr):
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return not pid

    def _become_rank(self, local_rank: int, launch: Launch, stdout: int, stderr: int) -> None:
        step = f"read {launch.stdin}"
        try:
            os.setpgid(0, 0)  # A session each would make them separate scheduling groups, which cannot yield to others.
            linux.set_parent_death_signal(signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, *OUTLIVED_SIGNALS):
                signal.signal(number, signal.SIG_IGN if number in self._ignored else signal.SIG_DFL)
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            if launch.stdin is not None:
                with open(launch.stdin, "rb") as file:
                    os.dup2(file.fileno(), 0)
            if launch.cpus:
                step = "bind to its cores"
                os.sched_setaffinity(0, launch.cpus)
            step = f"enter {launch.folder}"
            os.chdir(launch.folder)
            step = f"run {launch.argv[0]}"
            os.environ["TAGWIRE_STDERR"] = str(os.fstat(2).st_ino)
            for name, value in launch.variables.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            if not (launch.may_fork and self._alone):
                _execute(launch.argv)
        except (OSError, ValueError) as error:
            self._report("failed", local_rank, f"cannot {step[:1000]}: {getattr(error, 'strerror', error)}")
            os._exit(127 if isinstance(error, FileNotFoundError) else 126)
        self._control.close()
        os.close(self._wake_reader)
        os.close(self._wake_writer)
        _look_newly_started(launch.argv)

    def _wait(self, seconds: float | None) -> bool:
        """Sleeps until a child ends or an order comes. False once the worker has gone."""
        for descriptor, _ in self._poll.poll(None if seconds is None else seconds * 1000):
            if descriptor == self._wake_reader:
                os.read(descriptor, 4096)
            elif not self._obey():
                return False
        return True

    def _obey(self) -> bool:
        """A target is a pid, or minus that of a group's leader. None stands for every rank's group."""
        try:
            number, targets, relayed = marshal.loads(self._control.recv(_LONGEST_ORDER))
        except (EOFError, ConnectionError):
            return False
        if not (relayed and self._was_sent_to_all(number)):
            for target in {*targets, *(-pid for pid in self._local_ranks if None in targets)} - {None}:
                _signal(target, number)
        return True

    def _was_sent_to_all(self, number: int) -> bool:
        """Slurm and systemd signal every process of a job, so passing the signal on would run each handler twice.

        Only such a sender reaches the fork server, which has a session of its own. It may get to the worker first, and
        signals in quick succession merge, so they cannot be counted.
        """
        time.sleep(_RELAY_SECONDS)
        when = self._signalled_at.get(number)
        return when is not None and time.monotonic() - when < _SAME_SIGNAL_SECONDS

    def _reap(self) -> bool:
        """False if no child is left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid in self._local_ranks:
                code, peak_bytes = os.waitstatus_to_exitcode(status), usage.ru_maxrss << 10
                self._report("exited", self._local_ranks.pop(pid), (code, peak_bytes, usage.ru_utime + usage.ru_stime))

    def _report(self, event: str, local_rank: int, value: object, *descriptors: int) -> None:
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._control, [marshal.dumps((event, local_rank, value))], descriptors)  # type: ignore[arg-type]


def _open_output(is_terminal: bool, window: tuple[int, int]) -> tuple[int, int]:
    """The reading and the writing end. A machine has a few thousand terminals at most, and pipes do for the rest."""
    if is_terminal:
        import termios

        with contextlib.suppress(OSError):
            reader, writer = os.openpty()
            modes = termios.tcgetattr(writer)
            modes[1] &= ~termios.OPOST  # Or each newline would gain a carriage return.
            termios.tcsetattr(writer, termios.TCSANOW, modes)
            termios.tcsetwinsize(writer, window)
            try:  # Nobody types there, so a pager that reads its keys from stderr must get an error and not wait.
                return reader, os.open(os.ttyname(writer), os.O_WRONLY | os.O_NOCTTY)
            finally:
                os.close(writer)
    return os.pipe()


def _signal(target: int, number: int) -> bool:
    """A negative target is a process group, or its leader alone if that has yet to make it."""
    for pid in (target, abs(target)):
        with contextlib.suppress(OSError):
            os.kill(pid, number)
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
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    for descriptor in range(3):
        __import__("_tagwire_site").reopen(descriptor)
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


def _preload(control: socket.socket) -> bool:
    """False if there are threads, such as a site hook's, which would not survive a fork."""
    control.set_inheritable(False)
    gc.disable()
    for module in marshal.loads(control.recv(4096)):
        with contextlib.suppress(Exception):  # The ranks will say what is wrong.
            __import__(module)
    gc.freeze()  # Collections in the ranks would copy these pages.
    gc.enable()
    return len(os.listdir("/proc/self/task")) == 1


def _next_word(control: socket.socket) -> tuple[bytes, list[int]]:
    try:
        word, descriptors, _, _ = socket.recv_fds(control, _LONGEST_ORDER, 2)
    except ConnectionError:
        word = b""
    if not word:
        os._exit(0)
    return word, descriptors


def _serve_as_template(control: socket.socket, word: bytes, descriptors: list[int]) -> tuple[socket.socket, int]:
    """Returns only in a clone, with its CONTROL and PLAN. Each word holds a clone's changes to the environment."""
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with contextlib.suppress(OSError):  # The worker sees the clone's CONTROL close.
            if os.fork() == 0:
                break
        for descriptor in descriptors:
            os.close(descriptor)
        word, descriptors = _next_word(control)
    control.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _leave_session()
    os.environ.update(marshal.loads(word))
    control = socket.socket(fileno=descriptors[0])
    with contextlib.suppress(ConnectionError):
        control.send(marshal.dumps(("cloned", 0, os.getpid())))
    return control, descriptors[1]


def main() -> list[str]:
    """Returns only in a forked rank."""
    _leave_session()
    control, plan = socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])
    alone = _preload(control)
    word, descriptors = _next_word(control)
    if descriptors:
        os.close(plan)
        control, plan = _serve_as_template(control, word, descriptors)
        alone &= _preload(control)
        _next_word(control)
    with open(plan, "rb") as file:
        launches = [Launch(*fields) for fields in marshal.load(file)]
    fork_server = ForkServer(control, alone)
    if (arguments := fork_server.start(launches)) is not None:
        return arguments
    try:
        fork_server.watch()
    finally:
        fork_server.kill_all()
    os._exit(0)


if __name__ == "__main__":
    sys.argv[1:] = main()
    from tagwire._rank import boot

    if not sys.flags.safe_path:
        sys.path.insert(0, os.getcwd())  # As -m would have.
    sys.exit(boot.main())
