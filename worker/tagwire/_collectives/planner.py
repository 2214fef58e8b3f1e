"""What an algorithm writes its schedule with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tagwire._collectives import schedules
from tagwire._collectives.call import Participants
from tagwire._collectives.schedules import BLOCK, NOTHING, Schedule, Span, Step
from tagwire._progress.teams import Team

Blocks = Sequence[Span]
"""One for each rank."""
Algorithm = Callable[..., None]
Row = tuple[Algorithm, Callable[["Planner", Span], object]]


class Planner(Participants):
    """An algorithm posts sends and receives, and must wait for them before it reuses their memory, and at its end."""

    def __init__(
        self, team: Team, root: int, schedule: Schedule, table: Mapping[str, Sequence[Row]], nbytes: int
    ) -> None:
        self.join(team, root)
        self.schedule = schedule
        self._table = table
        self._nbytes = nbytes
        self.is_in_place = False
        self.is_predefined = True
        """Whether the reduction is a kernel, which gives the same bits on any rank."""

    def sibling(self) -> Planner:
        part = Planner(self.team, self.root, self.schedule, self._table, self._nbytes)
        part.is_predefined = self.is_predefined
        return part

    @property
    def shared_cores(self) -> int:
        return self.team.shared_cores

    def run(self, collective: str, block: Span, *arguments: Any) -> None:
        """Plans by the table's first row that suits these ranks, and blocks of this length."""
        algorithm = next(algorithm for algorithm, suits in self._table[collective] if suits(self, block))
        self.schedule.algorithm = self.schedule.algorithm or algorithm
        algorithm(self, *arguments)

    def reaches(self, span: Span, nbytes: int) -> bool:
        """Whether the span has that many bytes. The schedule then serves only the sizes that give the same answer."""
        if not span:
            return nbytes <= 0
        least = -(-nbytes * BLOCK // len(span))
        if self._nbytes >= least:
            self.schedule.least = max(self.schedule.least, least)
        else:
            self.schedule.most = min(self.schedule.most, least - 1)
        return self._nbytes >= least

    def chunks(self, span: Span, most_bytes: int, fewest: int = 1) -> list[Span]:
        """Their number doubles as the size does, so that few schedules cover all sizes."""
        count = fewest
        while self.reaches(span, count * most_bytes + 1):
            count *= 2
        return span.divided(count) if span else []

    def scratch(self, like: Span) -> Span:
        if like is NOTHING:
            return NOTHING
        self.schedule.scratch_slots += 1
        return Span(self.schedule.scratch_slots - 1).like(like)

    def scratch_blocks(self, count: int) -> list[Span]:
        """Where all blocks are of one size."""
        return self.scratch(Span(0, 0, count * BLOCK)).divided(count)

    def saved(self, source: Span, room: Span | None = None) -> Span:
        """A copy of what the span holds now. It takes the place of any earlier one in the `room`."""
        copy = Span((room or self.scratch(source)).slot, source.start, source.stop, is_whole=True)
        self.schedule.steps.append(Step(schedules.SAVE, source, copy))
        return copy

    def send(self, source: Span, dest: int) -> None:
        self.schedule.steps.append(Step(schedules.SEND, source, peer=self.in_team(dest)))

    def receive(self, target: Span, source: int) -> None:
        self.schedule.steps.append(Step(schedules.RECEIVE, target=target, peer=self.in_team(source)))

    def copy(self, source: Span | None, target: Span | None) -> None:
        """None stands for data that is in place. Unequal sizes fail as a message would."""
        if source is not None and target is not None and source is not target:
            self.schedule.steps.append(Step(schedules.COPY, source, target))

    def combine(self, left: Span, right: Span, out: Span) -> None:
        if out:
            self.schedule.steps.append(Step(schedules.COMBINE, left, out, other=right))

    def wait(self, kind: int = schedules.WAIT) -> None:
        steps = self.schedule.steps
        if steps and steps[-1].kind != schedules.WAIT:
            steps[-1].is_awaited = True
            steps.append(Step(kind))

    def wait_for_receives(self) -> None:
        self.wait(schedules.WAIT_FOR_RECEIVES)
