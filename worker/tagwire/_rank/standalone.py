"""Gives a process that runs alone a job, once it needs one in order to spawn.

It starts a launcher, which has a broker and a worker as `tagwire run` does, and takes this process for the job's first
rank. The two also share a socket, the *lifeline*. On it the launcher gets this process's shared memory, answers with
the ticket for joining, is told when this process has left the job, and at last gives the job's exit status. If the
lifeline closes first, this process has been killed, and the launcher kills what it has spawned.
"""

import builtins
import contextlib
import os
import socket
import sys

from tagwire._rank.segment import Segment
from tagwire_common.errors import Error
from tagwire_common.statuses import OWN_FAILURE
from tagwire_common.system.machine import raise_descriptor_limit

LIFELINE = 3
"""The launcher's descriptor for it."""
INTERACTIVE = "--interactive"
LEFT = b"left"

_LAUNCHER = "tagwire_cli.launchers.adopting"
_LONGEST_TICKET = 256


def _is_interactive() -> bool:
    """A prompt, a notebook, or a run of tests, which would lose its captured output if it were ended in mid-test."""
    is_testing = "_pytest" in sys.modules and "PYTEST_VERSION" in os.environ
    return hasattr(sys, "ps1") or bool(sys.flags.inspect) or hasattr(builtins, "__IPYTHON__") or is_testing


class Launcher:
    def __init__(self, segment: Segment, universe_size: int) -> None:
        self.is_interactive = _is_interactive()
        """It outlives the failure of what it has spawned."""
        raise_descriptor_limit()  # As a launcher does for its ranks. Each child on this machine takes one.
        self.environment = dict(os.environ)
        self._lifeline, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._lifeline.settimeout(None)
        with theirs, theirs.dup() as spare:  # One of them is not the launcher's number for it.
            actions = [
                (os.POSIX_SPAWN_DUP2, max(theirs.fileno(), spare.fileno()), LIFELINE),
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            ]
            socket.send_fds(self._lifeline, [b"\0"], [segment.memory, *segment.eventfds])
            # With -P, no file in the program's folder can stand in for one of the launcher's modules.
            argv = [sys.executable, "-P", "-m", _LAUNCHER, str(universe_size), *[INTERACTIVE] * self.is_interactive]
            self._pid = os.posix_spawn(sys.executable, argv, os.environ, file_actions=actions, setpgroup=0)

    def ticket(self) -> str:
        if ticket := self._receive():
            return ticket.decode()
        raise Error("tagwire's launcher could not start; it has said why on stderr")

    def note_leaving(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.send(LEFT)

    def await_status(self) -> int:
        """Returns when no spawned process is left, and all their output has been written."""
        status = self._receive()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)
        if not status:
            with contextlib.suppress(OSError):
                os.write(2, b"tagwire: the launcher of this process's children has died, and they with it\n")
        return int(status or OWN_FAILURE)

    def close(self) -> None:
        self._lifeline.close()

    def _receive(self) -> bytes:
        try:
            return self._lifeline.recv(_LONGEST_TICKET)
        except ConnectionError:  # It left our word unread, and its own is still to come.
            return self._lifeline.recv(_LONGEST_TICKET)
