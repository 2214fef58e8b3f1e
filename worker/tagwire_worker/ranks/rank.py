"""One rank, as its worker knows it."""

import os
import socket
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from tagwire_common.protocol.control import Failing, Leaving, ReadAhead
from tagwire_common.protocol.messages import OutOfMemory, Output, ProcessState, RankExited, RankSnapshot, Stream, Usage
from tagwire_common.protocol.observations import Observations, Sampled
from tagwire_common.protocol.views import Frame, Telemetry
from tagwire_common.system.loop import Loop
from tagwire_worker.host import procfs
from tagwire_worker.ranks.connection import Connection
from tagwire_worker.ranks.output import OutputPipe


class Rank:
    """The worker starts one process for it. The rank's own process is the first to join: that one, or a descendant."""

    def __init__(
        self, job: str, number: int, local_rank: int, slots: list[int], read: Callable[[int], Telemetry]
    ) -> None:
        self.job = job
        self.number = number
        self.local_rank = local_rank
        self.slots = slots
        self.place = 0
        """See `RankConfig.places`."""
        self.key = os.urandom(16).hex()
        self.listener: socket.socket | None = None
        self.started_pid = 0
        self.started_code: int | None = None
        """Once the started process has ended. It is negative for a signal."""
        self.pipes: list[OutputPipe] = []
        self.provisional: Connection | None = None
        self.connection: Connection | None = None
        """Of the process that has joined."""
        self.wrappers: list[int] = []
        """That process's ancestors within the job."""
        self.failing: Failing | None = None
        self.failed_by_itself = False
        self.reported_failure = False
        self.told_status: int | None = None
        self.leaving: Leaving | None = None
        self.error = ""
        self.usage = Usage()
        self.out_of_memory = False
        self.trace_batches = 0
        self.observations = Observations()
        self.samples: Callable[[], list[Sampled]] = list
        self.started_at = time.monotonic()
        self.left_at: float | None = None
        self.debugged_at: Frame | None = None
        self.exit: RankExited | None = None
        self._read = read
        self._on_read_ahead: Callable[[str], object] | None = None
        self._outputs = 0
        self._cpu_seconds = 0.0

    @property
    def connected(self) -> bool:
        return self.connection is not None and not self.connection.closed

    @property
    def inspected(self) -> Connection | None:
        """The connection on which to ask what the rank is doing."""
        return next((each for each in (self.connection, self.provisional) if each and not each.closed), None)

    @property
    def pid(self) -> int:
        return self.inspected.pid if self.inspected else self.started_pid

    @property
    def vanished(self) -> bool:
        """For a rank that has ended."""
        return (self.connection or self.provisional) is not None and not (self.reported_failure or self.leaving)

    def groups(self) -> set[int]:
        """The targets for a signal to all its processes, as from a terminal. A wrapper may have made another group."""
        stat = procfs.stat(self.pid) if self.pid != self.started_pid else None
        return {-leader for leader in (self.started_pid, stat and stat.group) if leader}

    def handling(self, number: int) -> set[int]:
        """The targets for a signal that the program handles, or none.

        If the rank's own process handles it, it alone gets it: the signal would end its wrappers and its children.
        """
        if self.inspected and procfs.handles(self.pid, number):
            return {self.pid}
        if self.inspected:
            return self.groups() if any(procfs.handles(pid, number) for pid in self.wrappers) else set()
        if self.started_code is not None or not self.started_pid:
            return set()
        family = [self.started_pid, *procfs.descendants(self.started_pid)]
        first = next((pid for pid in family if procfs.handles(pid, number)), None)
        if first == self.started_pid and len(family) > 1:  # A shell runs its trap only once its command has ended.
            return {pid for pid in family[1:2] if procfs.handles(pid, number)} or self.groups()
        return set() if first is None else {first}

    def disappearance(self) -> Failing | None:
        """The failure of a rank that has died under a wrapper, which might otherwise hide it."""
        joined = self.connection
        if joined is None or not joined.closed or joined.pid == self.started_pid or self.leaving or self.failing:
            return None
        if self.told_status is not None:
            return Failing(self.told_status) if self.told_status else None
        return Failing(1, f"its process, {joined.pid}, ended without leaving the job: it was killed, or it crashed")

    def telemetry(self) -> Telemetry:
        return self._read(self.local_rank)

    def watch_output(self, loop: Loop, stdout: int, stderr: int, send: Callable[[Output], None]) -> None:
        streams: dict[Stream, int] = {"stdout": stdout, "stderr": stderr}
        for stream, descriptor in streams.items():
            self.pipes.append(OutputPipe(loop, descriptor, partial(self._emit, send, stream), self._is_busy))

    def say(self, send: Callable[[Output], None], text: str) -> None:
        """Our own words, in the rank's stderr."""
        self._emit(send, "stderr", f"[tagwire: {text}]\n".encode())

    def drain_output(self) -> None:
        for pipe in self.pipes:
            pipe.drain()

    def take_read_ahead(self, then: Callable[[str], object]) -> None:
        """Asks for up to a line of the input that the rank has buffered and its program has not read."""
        if self.inspected is None:
            then("")
        else:
            self._on_read_ahead = then
            self.inspected.send(ReadAhead())

    def answer_read_ahead(self, line: str = "") -> None:
        """Also for when the connection that had the question is given up."""
        then, self._on_read_ahead = self._on_read_ahead, None
        if then is not None:
            then(line)

    def note_usage(self, reading: Usage) -> None:
        """Totals never fall, although a process that nobody has waited for takes its part of them away."""
        self.usage = Usage(
            max(self.usage.cpu_seconds, reading.cpu_seconds),
            reading.memory_bytes or self.usage.memory_bytes,
            max(self.usage.peak_memory_bytes, reading.peak_memory_bytes, reading.memory_bytes),
        )

    def observed(self) -> Observations | None:
        observed = replace(self.observations, samples=self.samples())
        return None if observed == Observations() else observed

    def snapshot(self) -> RankSnapshot:
        joined = self.connection is not None
        listening = self.listener is not None and self.connected and not (self.leaving or self.failing)
        stat = None if self.exit else procfs.stat(self.pid)
        if stat is not None:
            self._cpu_seconds = stat.cpu_seconds
            self._measure()
        return RankSnapshot(
            self.number,
            self._state(stat),
            self.pid,
            joined or self.provisional is not None,
            self._cpu_seconds,
            self.exit.telemetry if self.exit else self.telemetry() if joined or self.provisional else None,
            status=self.exit.status if self.exit else None,
            slot=self.slots[0],
            listening=listening,
            exhausted_descriptors=procfs.exhausted_descriptors(self.pid) if listening else 0,
            usage=self.usage if self.started_pid else None,
            seconds=self.exit.seconds if self.exit else time.monotonic() - self.started_at,
            debugged_at=None if self.exit else self.debugged_at,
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
            telemetry=self.telemetry() if self.connection or self.provisional else None,
            unreceived=self.leaving.unreceived if self.leaving else [],
            vanished=self.vanished,
            out_of_memory=self.memory_report(),
            usage=self.usage if self.started_pid else None,
            observations=self.observed(),
            seconds=(self.left_at or time.monotonic()) - self.started_at,
            has_joined=self.connection is not None,
        )
        self.hang_up()
        return self.exit

    def hang_up(self) -> None:
        self.answer_read_ahead()
        if self.listener is not None:
            self.listener.close()
        for connection in (self.provisional, self.connection):
            if connection is not None:
                connection.close()

    def memory_report(self) -> OutOfMemory | None:
        return OutOfMemory(os.uname().nodename, self.usage.peak_memory_bytes) if self.out_of_memory else None

    def _measure(self) -> None:
        family = procfs.family([self.pid] if self.started_code is not None else [self.started_pid, self.pid])
        cpu_seconds = sum(each.cpu_seconds + each.reaped_cpu_seconds for each in family.values())
        self.note_usage(Usage(cpu_seconds, procfs.resident_bytes(family), procfs.peak_resident_bytes(self.pid)))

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
