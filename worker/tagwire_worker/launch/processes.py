"""The worker's hold on a world's fork server, and through it on the ranks' processes."""

import contextlib
import errno
import marshal
import os
import socket
from collections.abc import Iterable
from typing import Protocol

from tagwire_common.system.loop import Loop
from tagwire_worker.launch.fork_server import ForkServerHandle


class Watcher(Protocol):
    def process_started(self, local_rank: int, pid: int, stdout: int, stderr: int) -> None: ...

    def process_failed(self, local_rank: int, why: str) -> None: ...

    def process_exited(self, local_rank: int, code: int, peak_bytes: int, cpu_seconds: float) -> None:
        """`code` is negative for a signal."""

    def processes_unstartable(self, error: OSError) -> None: ...

    def processes_gone(self) -> None: ...


class Processes(Protocol):
    fork_server_pid: int

    def signal(self, number: int, targets: Iterable[int | None], relayed: bool = False) -> None: ...

    def kill_all(self) -> None: ...

    def read_reports(self) -> None: ...


class ForkedProcesses:
    def __init__(self, loop: Loop, watcher: Watcher, fork_server: ForkServerHandle) -> None:
        self._loop = loop
        self._watcher = watcher
        self._control, self.fork_server_pid = fork_server.control, fork_server.pid
        self._control.setblocking(False)
        loop.add_reader(self._control.fileno(), self.read_reports)

    def signal(self, number: int, targets: Iterable[int | None], relayed: bool = False) -> None:
        """A target is a pid, minus that of a group's leader, or None for the group of every rank.

        A signal that is `relayed` may have reached the ranks already, from whoever sent it to us.
        """
        with contextlib.suppress(OSError):
            self._control.send(marshal.dumps((int(number), list(targets), relayed)))

    def kill_all(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def read_reports(self) -> None:
        while self._control.fileno() >= 0:
            try:
                report, descriptors, _, _ = socket.recv_fds(self._control, 8192, 2)
            except BlockingIOError:
                return
            except ConnectionResetError:  # It left an order unread; its reports are still to come.
                continue
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            if report:
                self._dispatch(report, descriptors)
            else:
                self._bury_fork_server()

    def _dispatch(self, report: bytes, descriptors: list[int]) -> None:
        match marshal.loads(report):
            case "cloned", _, pid:
                self.fork_server_pid = pid
            case "started", local_rank, pid if len(descriptors) == 2:
                self._watcher.process_started(local_rank, pid, *descriptors)
            case "started", _, _:  # The kernel drops descriptors for which there is no room.
                for descriptor in descriptors:
                    os.close(descriptor)
                self._watcher.processes_unstartable(OSError(errno.EMFILE, os.strerror(errno.EMFILE)))
            case "unstartable", _, number:
                self._watcher.processes_unstartable(OSError(number, os.strerror(number)))
            case "failed", local_rank, why:
                self._watcher.process_failed(local_rank, why)
            case "exited", local_rank, (code, peak_bytes, cpu_seconds):
                self._watcher.process_exited(local_rank, code, peak_bytes, cpu_seconds)

    def _bury_fork_server(self) -> None:
        self._loop.remove_reader(self._control.fileno())
        self._control.close()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self.fork_server_pid, 0)
        self._watcher.processes_gone()
