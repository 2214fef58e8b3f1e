"""One rank, as its worker knows it."""

import os
import socket
import time
from collections.abc import Callable
from functools import partial

from tagwire.runtime.control import Failing, Farewell
from tagwire.runtime.views import Telemetry
from tagwire_worker.loop import Loop
from tagwire_worker.messages import Output, ProcessState, RankExited, RankSnapshot, Stream
from tagwire_worker.ranks import procfs
from tagwire_worker.ranks.connection import Connection
from tagwire_worker.ranks.output import OutputPipe


class Rank:
    def __init__(self, job: str, number: int, place: int, slot: int, read: Callable[[int], Telemetry]) -> None:
        self.job = job
        self.number = number
        self.place = place
        self.slot = slot
        self.key = os.urandom(16).hex()
        self.listener: socket.socket | None = None
        self.wrapped = False
        """The started process is a command, of which some descendant may join."""
        self.started_pid = 0
        self.pipes: list[OutputPipe] = []
        self.connection: Connection | None = None
        self.failing: Failing | None = None
        self.failed_by_itself = False
        self.reported_failure = False
        self.farewell: Farewell | None = None
        self.error = ""
        self.trace_batches = 0
        self.exit: RankExited | None = None
        self._read = read
        self._outputs = 0
        self._cpu_seconds = 0.0

    @property
    def pid(self) -> int:
        return self.connection.pid if self.connection and not self.connection.closed else self.started_pid

    @property
    def vanished(self) -> bool:
        """For a rank that has ended."""
        return self.connection is not None and not (self.reported_failure or self.farewell)

    def disappearance(self) -> Failing | None:
        """The failure of a rank that has died under a wrapper, which might otherwise hide it."""
        joined = self.connection
        if joined is None or not joined.closed or joined.pid == self.started_pid or self.farewell or self.failing:
            return None
        return Failing(
            1, f"its process, {joined.pid}, ended without leaving the job: it was killed, or called os._exit"
        )

    def telemetry(self) -> Telemetry:
        return self._read(self.place)

    def watch_output(self, loop: Loop, stdout: int, stderr: int, send: Callable[[Output], None]) -> None:
        streams: dict[Stream, int] = {"stdout": stdout, "stderr": stderr}
        for stream, descriptor in streams.items():
            self.pipes.append(OutputPipe(loop, descriptor, partial(self._emit, send, stream), self._is_busy))

    def drain_output(self) -> None:
        for pipe in self.pipes:
            pipe.drain()

    def snapshot(self) -> RankSnapshot:
        joined = self.connection is not None
        connected = self.connection is not None and not self.connection.closed
        listening = self.listener is not None and connected and not (self.farewell or self.failing)
        stat = None if self.exit else procfs.stat(self.pid)
        if stat is not None:
            self._cpu_seconds = stat.cpu_seconds
        return RankSnapshot(
            self.number,
            self._state(stat),
            self.pid,
            joined,
            self._cpu_seconds,
            stat.resident_bytes if stat else 0,
            self.exit.telemetry if self.exit else self.telemetry() if joined else None,
            status=self.exit.status if self.exit else None,
            slot=self.slot,
            listening=listening,
            exhausted_descriptors=procfs.exhausted_descriptors(self.pid) if listening else 0,
        )

    def conclude(self, code: int, stopping: bool) -> RankExited:
        """`code` is the process's, negative for a signal. What the rank said of its own failure counts for more."""
        failing = self.failing or (None if code else self.disappearance()) or Failing(128 - code if code < 0 else code)
        killed = code < 0 and (self.failing is None or failing.status == 128 - code)
        self.exit = RankExited(
            self.job,
            self.number,
            failing.status,
            signal=-code if killed else None,
            traceback=failing.traceback,
            abort=failing.abort,
            stopped=stopping and not self.failed_by_itself,
            error=self.error,
            telemetry=self.telemetry() if self.connection else None,
            unreceived=self.farewell.unreceived if self.farewell else [],
            vanished=self.vanished,
        )
        self.hang_up()
        return self.exit

    def hang_up(self) -> None:
        if self.listener is not None:
            self.listener.close()
        if self.connection is not None:
            self.connection.close()

    def _state(self, stat: procfs.Stat | None) -> ProcessState:
        if self.exit is not None:
            return "exited"
        if stat is None:  # If it has a pid, its exit is about to be reported.
            return "running" if self.pid else "starting"
        return "stopped" if stat.stopped else "running" if stat.busy else "sleeping"

    def _is_busy(self) -> bool:
        stat = procfs.stat(self.pid)
        return stat is not None and stat.busy

    def _emit(self, send: Callable[[Output], None], stream: Stream, data: bytes) -> None:
        self._outputs += 1
        send(Output(self.job, self.number, self._outputs - 1, stream, data, time.time()))
