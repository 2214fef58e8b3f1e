"""Replays a job's steps as if nothing were buffered, and finds where it would then deadlock.

MPI lets a send wait until its receive has begun, and a collective until all its ranks have. So in the replay a step
ends only once its counterparts have begun. If that leaves ranks waiting in a cycle, the real run got through by
buffering. One of them is let go, as it was in the real run, and the replay goes on.

A counterpart that is not in the records counts as having begun, so missing records only hide cycles. The replay keeps
the real run's matches, though, and a rank that took whichever message came first might have taken another. So a cycle
is not reported if one of its ranks could still have made such a choice differently. Past a gap in the records,
that is any choice since the last collective of all ranks: no message that is sent after one can come before it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from tagwire_broker.diagnosis.checks.merging import Found
from tagwire_common.protocol.observations import Part, Step, Steps

_Token = tuple[str, int, int, int]
"""The beginning of a step: its kind, the message's sender and receiver or the collective's context, and its number."""

_ROLES = {
    "send": "would wait for the receive",
    "receive": "waits for a message",
    "collective": "may wait for all ranks",
}


def _own_token(rank: int, step: Step) -> _Token:
    if step.kind == "collective":
        return step.kind, step.peer, 0, step.number
    return (
        (step.kind, rank, step.peer, step.number) if step.kind == "send" else (step.kind, step.peer, rank, step.number)
    )


def _counterpart(rank: int, step: Step) -> _Token:
    kind, *rest = _own_token(rank, step)
    return {"send": "receive", "receive": "send"}.get(kind, kind), rest[0], rest[1], rest[2]


class _Rank:
    def __init__(self, number: int, record: Steps) -> None:
        self.number = number
        self.first_gap = record.first_gap
        events = [(step.begun, step) for step in record.steps] + [
            (step.ended, step) for step in record.steps if step.ended
        ]
        self.events = sorted(events, key=lambda event: -event[0])
        """The next one last."""
        self.open_choices: list[_Token] = []

    @property
    def step(self) -> Step:
        return self.events[-1][1]

    @property
    def is_past_a_gap(self) -> bool:
        return 0 < self.first_gap <= self.events[-1][0]


class _Replay:
    def __init__(self, records: Mapping[int, Steps]) -> None:
        self._ranks = {number: _Rank(number, record) for number, record in records.items()}
        self._yet_to_begin: dict[_Token, set[int]] = defaultdict(set)
        for number, record in records.items():
            for step in record.steps:
                self._yet_to_begin[_own_token(number, step)].add(number)
        self._waiting: dict[_Token, set[_Rank]] = defaultdict(set)

    def cycles(self) -> Counter[tuple[Part, ...]]:
        found: Counter[tuple[Part, ...]] = Counter()
        self._advance(list(self._ranks.values()))
        for rank in self._ranks.values():
            while rank.events:
                cycle = self._cycle_from(rank)
                if self._is_certain(cycle):
                    ordered = sorted(cycle, key=lambda each: each.number)
                    found[tuple(Part(each.number, each.step.site, _ROLES[each.step.kind]) for each in ordered)] += 1
                released = min(cycle, key=lambda each: ("send", "collective", "receive").index(each.step.kind))
                self._waiting[_counterpart(released.number, released.step)].discard(released)
                released.events.pop()
                self._advance([released])
        return found

    def _advance(self, ready: list[_Rank]) -> None:
        while ready:
            rank = ready.pop()
            while rank.events:
                time, step = rank.events[-1]
                if time == step.begun:
                    token = _own_token(rank.number, step)
                    self._yet_to_begin[token].discard(rank.number)
                    if not self._yet_to_begin[token]:
                        ready += self._waiting.pop(token, ())
                    if step.is_choice:
                        rank.open_choices.append(_counterpart(rank.number, step))
                elif self._yet_to_begin.get(needed := _counterpart(rank.number, step)):
                    self._waiting[needed].add(rank)
                    break
                rank.events.pop()

    def _cycle_from(self, rank: _Rank) -> list[_Rank]:
        """Every rank with steps left waits for another such."""
        path: dict[_Rank, int] = {}
        while rank not in path:
            path[rank] = len(path)
            rank = self._ranks[min(self._yet_to_begin[_counterpart(rank.number, rank.step)])]
        return list(path)[path[rank] :]

    def _is_certain(self, cycle: list[_Rank]) -> bool:
        for rank in cycle:
            # A choice is settled once what it took has come. If that is not in the records, it never is.
            while rank.open_choices and self._yet_to_begin.get(rank.open_choices[-1]) == set():
                rank.open_choices.pop()
        if any(rank.open_choices for rank in cycle):
            return False
        return not (any(rank.step.is_after_choice for rank in cycle) and any(rank.is_past_a_gap for rank in cycle))


def dependences(records: Mapping[int, Steps]) -> list[Found]:
    text = "these calls only get past each other thanks to buffering"
    return [Found("needs_buffering", text, list(parts), count) for parts, count in _Replay(records).cycles().items()]
