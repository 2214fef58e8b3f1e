"""Takes snapshots of a job's ranks: asks each for its view, and signals those that do not answer for their stacks."""

import contextlib
import os
import signal
from collections.abc import Callable

from msgspec.structs import replace

from tagwire.runtime.control import STACK_SIGNAL, Inspect, Report
from tagwire.runtime.views import RankView
from tagwire_worker.loop import Loop, Timer
from tagwire_worker.messages import Sample, Snapshot
from tagwire_worker.ranks import procfs
from tagwire_worker.ranks.rank import Rank

_ANSWER_SECONDS = 0.3
_ANSWER_SECONDS_PER_RANK = 0.01
_STACK_SECONDS = 0.1
_LONGEST_STACK = 64 << 10


class _Round:
    def __init__(self, number: int, request: Sample, waiting: set[int]) -> None:
        self.number = number
        self.request = request
        self.waiting = waiting
        self.views: dict[int, RankView] = {}
        self.signalled: set[int] = set()
        self.timer: Timer | None = None


class Inspector:
    """A rank has at most one question open, so that they do not pile up on one that holds the GIL."""

    def __init__(self, loop: Loop, ranks: list[Rank], send: Callable[[Snapshot], None]) -> None:
        self._loop = loop
        self._ranks = ranks
        self._send = send
        self._rounds: list[_Round] = []
        self._latest = 0
        self._asked: set[int] = set()
        self._stack_pipes: list[int] = []
        self._stacks: dict[int, bytes] = {}

    def open_stack_pipe(self, rank: Rank) -> int:
        """The writing end, which the caller closes."""
        reader, writer = os.pipe()
        self._stack_pipes.append(reader)
        self._loop.add_reader(reader, self._read_stack, rank.place, reader)
        return writer

    def sample(self, request: Sample) -> None:
        self._latest += 1
        asked = [rank for rank in self._ranks if request.inspect and _could_answer(rank)]
        round_ = _Round(self._latest, request, {rank.place for rank in asked})
        self._rounds.append(round_)
        if not asked:
            self._finish(round_)
            return
        patience = _ANSWER_SECONDS + _ANSWER_SECONDS_PER_RANK * len(asked)
        round_.timer = self._loop.call_later(patience, self._give_up, round_)
        for rank in asked:
            self._ask(rank)

    def reported(self, rank: Rank, report: Report) -> None:
        self._asked.discard(rank.place)
        for round_ in [round_ for round_ in self._rounds if rank.place in round_.waiting]:
            if round_.number <= report.nonce:
                round_.views[rank.place] = report.view
                self._stop_waiting(round_, rank)
            else:
                self._ask(rank)

    def exited(self, rank: Rank) -> None:
        for round_ in [round_ for round_ in self._rounds if rank.place in round_.waiting]:
            self._stop_waiting(round_, rank)

    def close(self) -> None:
        for round_ in list(self._rounds):
            self._finish(round_)
        while self._stack_pipes:
            self._loop.remove_reader(self._stack_pipes[-1])
            os.close(self._stack_pipes.pop())

    def _ask(self, rank: Rank) -> None:
        if rank.place not in self._asked and rank.connection is not None:
            self._asked.add(rank.place)
            rank.connection.send(Inspect(self._latest))

    def _stop_waiting(self, round_: _Round, rank: Rank) -> None:
        round_.waiting.discard(rank.place)
        if not round_.waiting:
            self._finish(round_)

    def _give_up(self, round_: _Round) -> None:
        for place in round_.waiting if round_.request.stacks else ():
            if any(place in other.signalled for other in self._rounds) or self._signal(self._ranks[place]):
                round_.signalled.add(place)
        round_.timer = self._loop.call_later(_STACK_SECONDS if round_.signalled else 0, self._finish, round_)

    def _signal(self, rank: Rank) -> bool:
        if not procfs.handles_signal(rank.pid, STACK_SIGNAL):  # Without a handler, the signal kills.
            return False
        self._stacks[rank.place] = b""
        with contextlib.suppress(OSError):
            os.kill(_thread_to_signal(rank.pid), STACK_SIGNAL)
        return True

    def _read_stack(self, place: int, reader: int) -> None:
        if data := os.read(reader, _LONGEST_STACK):
            self._stacks[place] = (self._stacks.get(place, b"") + data)[:_LONGEST_STACK]
        else:
            self._loop.remove_reader(reader)

    def _finish(self, round_: _Round) -> None:
        if round_.timer is not None:
            round_.timer.cancel()
        self._rounds.remove(round_)
        snapshots = []
        for rank in self._ranks:
            view = None if rank.exit else round_.views.get(rank.place)
            stack = self._stacks[rank.place] if view is None and rank.place in round_.signalled else b""
            snapshots.append(replace(rank.snapshot(), view=view, stack=stack.decode(errors="replace")))
        self._send(Snapshot(round_.request.job, round_.request.nonce, snapshots))


def _thread_to_signal(pid: int) -> int:
    """A signal would cut short a system call that the program sleeps in, so tagwire's listening thread takes it then.

    A program that runs must take it itself: its stack is only safe to read while it is paused.
    """
    stat = procfs.stat(pid)
    if stat is not None and not stat.busy:
        for thread in os.listdir(f"/proc/{pid}/task"):
            blocked = _blocked_signals(pid, thread)
            if blocked >> (signal.SIGINT - 1) & 1 and not blocked >> (STACK_SIGNAL - 1) & 1:
                return int(thread)
    return pid


def _blocked_signals(pid: int, thread: str) -> int:
    with open(f"/proc/{pid}/task/{thread}/status", "rb") as status:
        return next((int(line[7:], 16) for line in status if line.startswith(b"SigBlk:")), 0)


def _could_answer(rank: Rank) -> bool:
    if rank.connection is None or rank.connection.closed:
        return False
    stat = procfs.stat(rank.pid)
    return stat is not None and not stat.stopped
