"""Starts a job's fork server. This module is quick to import, so that a launcher can do that before anything else."""

import contextlib
import fcntl
import marshal
import os
import signal
import socket
import sys
from collections.abc import Iterator

import tagwire
from tagwire._native import linux
from tagwire._rank.fork_server import OUTLIVED_SIGNALS, Launch
from tagwire_common.system.machine import fill_standard_descriptors, raise_descriptor_limit
from tagwire_worker.launch import command, preloading

_SCRIPT = os.path.join(os.path.dirname(tagwire.__file__), "_rank", "fork_server.py")
_CONTROL, _PLAN = 3, 4
_UNREPORTED_PID = 1 << 22  # No process has it.
_ROOM_FOR_TITLES = " " * 256  # A forked rank writes its command line over the fork server's.


class ForkServerHandle:
    """It imports `modules` at once, and then waits to be told which ranks to start."""

    def __init__(
        self, env: dict[str, str], modules: list[str], foreground: bool, template: "ForkServerHandle | None" = None
    ) -> None:
        """In the `foreground`, it has our standard input, and ignores the signals that we do.

        If it is forked from a `template`, its pid is the first thing that it reports.
        """
        self.setup = (env, modules, foreground)
        with contextlib.ExitStack() as resources:
            self.control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            resources.enter_context(self.control)
            with theirs:
                self._plan = resources.enter_context(open(linux.memfd_create(b"tagwire-plan"), "w+b"))
                self.control.send(marshal.dumps(modules))
                if template is None:
                    self.pid = _spawn(theirs.fileno(), self._plan.fileno(), env, foreground)
                else:
                    changes = marshal.dumps(dict(env.items() - template.setup[0].items()))
                    socket.send_fds(template.control, [changes], [theirs.fileno(), self._plan.fileno()])
                    self.pid = _UNREPORTED_PID
            resources.pop_all()

    def start(self, launches: list[Launch]) -> None:
        """From here on, `control` and the process are the caller's."""
        try:
            marshal.dump([tuple(launch) for launch in launches], self._plan)
            self._plan.seek(0)
        except BaseException:
            self.dismiss()
            raise
        self._plan.close()
        with contextlib.suppress(ConnectionError):  # It has died, as reading `control` will show.
            self.control.send(b"start")

    def dismiss(self) -> None:
        """Does nothing once it has been started."""
        if not self._plan.closed:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):  # If we inherited an ignored SIGCHLD.
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
            self.control.close()
            self._plan.close()


@contextlib.contextmanager
def head_start(argv: list[str], env: dict[str, str], listens: bool) -> Iterator[ForkServerHandle | None]:
    """The fork server that a lone worker will want for this program, so that its imports overlap the launcher's."""
    fill_standard_descriptors()
    raise_descriptor_limit()
    argv = command.command_line(argv, env, os.curdir)
    modules = preloading.modules([Launch(argv, {}, os.curdir, command.is_booted(argv))], env, listens)
    try:
        fork_server = ForkServerHandle(env, modules, foreground=True)
    except (OSError, ValueError):  # The worker will meet the same trouble, and explain it.
        fork_server = None
    try:
        yield fork_server
    finally:
        if fork_server is not None:
            fork_server.dismiss()


def _spawn(control: int, plan: int, env: dict[str, str], foreground: bool) -> int:
    with contextlib.ExitStack() as stack:
        actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        if not foreground:
            actions.append((os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0))
        for descriptor, target in ((control, _CONTROL), (plan, _PLAN)):
            clear_of_targets = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _PLAN + 1)
            stack.callback(os.close, clear_of_targets)
            actions.append((os.POSIX_SPAWN_DUP2, clear_of_targets, target))
        argv = [sys.executable, _SCRIPT, str(_CONTROL), str(_PLAN), _ROOM_FOR_TITLES]
        # It unblocks the signals once it has a session of its own.
        blocked, defaults = signal.valid_signals(), () if foreground else OUTLIVED_SIGNALS
        return os.posix_spawn(sys.executable, argv, env, file_actions=actions, setsigmask=blocked, setsigdef=defaults)
