"""A process that ran alone, and has started this worker's launcher so as to become the first rank of a job."""

import contextlib
import signal
import socket
from collections.abc import Callable, Iterable
from typing import Self

from tagwire._rank import standalone
from tagwire._rank.layout import Layout
from tagwire._rank.segment import Segment
from tagwire_common.system.loop import Loop
from tagwire_worker.launch.processes import Watcher

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


class Adoptee:
    """It stands in for a fork server. The process is not ours to end, so a signal only ends its part in the job."""

    def __init__(self, loop: Loop, lifeline: socket.socket, pid: int, on_lost: Callable[[], object]) -> None:
        """`on_lost` is called if the process is gone before it has been told how the job ended."""
        self.fork_server_pid = pid
        _, (memory, eventfd), _, _ = socket.recv_fds(lifeline, 1, 2, socket.MSG_CMSG_CLOEXEC)
        self.segment = Segment(Layout(1), memory, [eventfd])
        self._loop = loop
        self._lifeline = lifeline
        self._on_lost = on_lost
        self._watcher: Watcher | None = None

    def adopt(self, watcher: Watcher, ticket: str) -> Self:
        self._watcher = watcher
        self._tell(ticket)
        self._loop.add_reader(self._lifeline.fileno(), self._hear)
        return self

    def tell_status(self, status: int) -> None:
        self._tell(str(status))

    def signal(self, number: int, targets: Iterable[int | None], relayed: bool = False) -> None:
        if number in _ENDING_SIGNALS and list(targets):
            self._loop.call_soon(self._end, -number)

    def kill_all(self) -> None:
        self._loop.call_soon(self._end, -signal.SIGKILL)

    def read_reports(self) -> None:
        pass

    def _tell(self, text: str) -> None:
        with contextlib.suppress(ConnectionError):
            self._lifeline.send(text.encode())

    def _hear(self) -> None:
        word = b""
        with contextlib.suppress(ConnectionError):
            word = self._lifeline.recv(len(standalone.LEFT))
        if word:
            self._end(0)
        else:
            self._loop.remove_reader(self._lifeline.fileno())
            self._on_lost()

    def _end(self, code: int) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.process_exited(0, code, 0, 0.0)
            watcher.processes_gone()
