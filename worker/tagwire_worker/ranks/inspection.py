"""Takes snapshots of a job's ranks: asks each for its view, and reads the stacks of those that do not answer."""

import contextlib
import os
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from tagwire_common.protocol.control import Inspect, Report
from tagwire_common.protocol.messages import RankSnapshot, Sample, Snapshot
from tagwire_common.protocol.views import Frame, FrameLayout, RankView
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop, Timer
from tagwire_worker.host import procfs
from tagwire_worker.ranks.rank import Rank

MAX_SNAPSHOT_BYTES = 32 << 20
"""Half of what a session carries in a packet. A message that it cannot carry would cut the worker off."""

_ANSWER_SECONDS = 0.3
_ANSWER_SECONDS_PER_RANK = 0.01
_SLOWEST_ANSWER_SECONDS = 0.7
"""Twice this, and the reading of stacks, must fit in the time that the broker waits for a round."""
_ASK_AGAIN_SECONDS = 1.5
_SECOND_LOOK_SECONDS = 0.1
_READING_SECONDS = 0.2
_LONGEST_LAYOUT = 4096

Stacks = dict[int, list[list[Frame]]]


class _Round:
    def __init__(self, number: int, request: Sample, waiting: set[int]) -> None:
        self.number = number
        self.request = request
        self.waiting = waiting
        self.views: dict[int, RankView | None] = {}
        self.stacks: Stacks = {}
        self.timer: Timer | None = None


class Inspector:
    """Questions must not pile up on a rank that holds the GIL, and yet an answer can be lost to a failure.

    So a rank with a question open is asked again only when its silence has doubled.
    """

    def __init__(self, loop: Loop, ranks: Mapping[int, Rank], send: Callable[[Snapshot], None]) -> None:
        self._loop = loop
        self._ranks = ranks
        self._send = send
        self._rounds: list[_Round] = []
        self._latest = 0
        self._asked: dict[int, tuple[float, float]] = {}
        """When each rank was first asked in vain, and when it may be asked again."""
        self._answer_seconds: dict[int, float] = {}
        self._pipes: set[int] = set()
        self._layouts: dict[int, FrameLayout] = {}

    def open_stack_pipe(self, rank: Rank) -> int:
        """The writing end, which the caller closes. The rank writes its `FrameLayout` there."""
        self._layouts.pop(rank.number, None)  # It may be that of the process that started this one.
        reader, writer = os.pipe()
        self._pipes.add(reader)
        self._loop.add_reader(reader, self._read_layout, rank.number, reader)
        return writer

    def layout_of(self, rank: Rank) -> FrameLayout | None:
        return self._layouts.get(rank.number)

    def sample(self, request: Sample) -> None:
        self._latest += 1
        asked = [rank for rank in self._ranks.values() if request.inspect and _could_answer(rank)]
        round_ = _Round(self._latest, request, {rank.number for rank in asked})
        self._rounds.append(round_)
        if not asked:
            self._finish(round_)
            return
        # On a crowded machine every answer may be slow, and with none in time nothing would ever be proven.
        slowest = max(self._answer_seconds.get(rank.number, 0.0) for rank in asked)
        patience = max(_ANSWER_SECONDS + _ANSWER_SECONDS_PER_RANK * len(asked), 2 * slowest)
        round_.timer = self._loop.call_later(patience, self._give_up, round_)
        for rank in asked:
            self._ask(rank)

    def reported(self, rank: Rank, report: Report) -> None:
        if asked := self._asked.pop(rank.number, None):
            self._answer_seconds[rank.number] = min(self._loop.time() - asked[0], _SLOWEST_ANSWER_SECONDS)
        for round_ in [round_ for round_ in self._rounds if rank.number in round_.waiting]:
            if round_.number <= report.nonce:
                round_.views[rank.number] = report.view
                self._stop_waiting(round_, rank)
            else:
                self._ask(rank)

    def reconnected(self, rank: Rank) -> None:
        """A question that was open on its provisional connection will get no answer."""
        if self._asked.pop(rank.number, None):
            self._ask(rank)

    def exited(self, rank: Rank) -> None:
        for round_ in [round_ for round_ in self._rounds if rank.number in round_.waiting]:
            self._stop_waiting(round_, rank)

    def forget(self, rank: Rank) -> None:
        for table in (self._asked, self._answer_seconds, self._layouts):
            table.pop(rank.number, None)

    def close(self) -> None:
        for round_ in list(self._rounds):
            self._finish(round_)
        for reader in list(self._pipes):
            self._close_pipe(reader)

    def _ask(self, rank: Rank) -> None:
        now = self._loop.time()
        since, again_at = self._asked.get(rank.number, (now, now))
        if now >= again_at and rank.inspected is not None:
            self._asked[rank.number] = since, now + max(now - since, _ASK_AGAIN_SECONDS)
            rank.inspected.send(Inspect(self._latest))

    def _stop_waiting(self, round_: _Round, rank: Rank) -> None:
        round_.waiting.discard(rank.number)
        if not round_.waiting:
            self._finish(round_)

    def _give_up(self, round_: _Round) -> None:
        if round_.request.stacks:
            round_.stacks = self._read_stacks(round_.waiting)
        round_.timer = self._loop.call_later(_SECOND_LOOK_SECONDS if round_.stacks else 0, self._finish, round_)

    def _read_stacks(self, numbers: set[int]) -> Stacks:
        """The loop serves other jobs too, so ranks that are not reached in time go without."""
        found: Stacks = {}
        deadline = self._loop.time() + _READING_SECONDS
        for number in sorted(numbers & self._layouts.keys()):
            with contained("read a rank's stacks"):
                from tagwire_worker.ranks.frames import read_stacks

                if stacks := read_stacks(self._ranks[number].pid, self._layouts[number], deadline):
                    found[number] = stacks
        return found

    def _read_layout(self, number: int, reader: int) -> None:
        with contained("learn where a rank keeps its stacks"):
            if (data := os.read(reader, _LONGEST_LAYOUT)) and number in self._ranks:
                self._layouts[number] = msgspec.msgpack.decode(data, type=FrameLayout)
        self._close_pipe(reader)

    def _close_pipe(self, reader: int) -> None:
        self._pipes.remove(reader)
        self._loop.remove_reader(reader)
        os.close(reader)

    def _finish(self, round_: _Round) -> None:
        if round_.timer is not None:
            round_.timer.cancel()
        self._rounds.remove(round_)
        later = self._read_stacks(round_.waiting & round_.stacks.keys())
        snapshots, core_share = [], 1.0
        with contextlib.suppress(OSError, ValueError):
            core_share = procfs.core_share() if round_.request.inspect else 1.0
        for rank in self._ranks.values():
            with contained("take a snapshot of a rank"):
                view = None if rank.exit else round_.views.get(rank.number)
                stacks = round_.stacks.get(rank.number, []) if rank.number in round_.waiting else []
                # Stacks that change belong to busy threads, among which ours has not yet had its turn.
                holds_gil = bool(stacks) and stacks == later.get(rank.number)
                observed = rank.observed() if round_.request.stacks and not rank.exit else None
                snapshot = replace(
                    rank.snapshot(),
                    view=view,
                    stacks=stacks,
                    holds_gil=holds_gil,
                    observations=observed,
                    core_share=core_share,
                )
                snapshots.append(snapshot)
        with contained("send a snapshot"):
            self._send(Snapshot(round_.request.job, round_.request.nonce, within(snapshots, MAX_SNAPSHOT_BYTES)))


def within(snapshots: list[RankSnapshot], most_bytes: int) -> list[RankSnapshot]:
    """Takes the view from the largest until they fit, and then leaves ranks out. A proof treats both as running."""
    sizes = {each.rank: len(msgspec.msgpack.encode(each)) for each in snapshots}
    excess = sum(sizes.values()) - most_bytes
    kept = {each.rank: each for each in snapshots}
    for rank in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0:
            kept[rank] = replace(kept[rank], view=None, stacks=[], holds_gil=False, observations=None)
            smaller = len(msgspec.msgpack.encode(kept[rank]))
            excess, sizes[rank] = excess - sizes[rank] + smaller, smaller
    while excess > 0:
        excess -= sizes[kept.popitem()[0]]
    return list(kept.values())


def _could_answer(rank: Rank) -> bool:
    if rank.inspected is None:
        return False
    stat = procfs.stat(rank.pid)
    return stat is not None and not stat.stopped
