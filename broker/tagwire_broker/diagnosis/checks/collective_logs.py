"""Compares the arguments of each collective among its ranks, as their logs come in."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from tagwire_broker.diagnosis import bystanders, words
from tagwire_broker.diagnosis.checks.merging import LISTED, Found
from tagwire_common.protocol.observations import PROGRAMS_FUNCTION, CollectiveCall, CollectiveLog, Part

_MOST_PENDING = 1 << 22
"""Calls that wait for a slower rank's log. Beyond that, they are compared among the ranks that are there."""
_SIZES_OF_OBJECTS = 1


class _Call:
    """Hashed by identity, which makes counting the combinations in a long log fast."""

    __slots__ = ("arguments",)

    def __init__(self, arguments: CollectiveCall) -> None:
        self.arguments = arguments


class _Pending(Struct):
    first: int
    group: int
    calls: list[_Call] = []

    @property
    def end(self) -> int:
        return self.first + len(self.calls)


class CollectiveLogs:
    def __init__(self) -> None:
        self._pending: dict[int, dict[int, _Pending]] = {}
        """By context and rank."""
        self._names: dict[int, str] = {}
        self.is_whole = True
        """No log has been lost or cut short."""
        self._count = 0
        self._out_of_step: set[int] = set()
        self._found: dict[object, Found] = {}

    def add(self, rank: int, log: CollectiveLog) -> None:
        if log.context in self._out_of_step:
            return
        calls = list(map(_Call, log.calls))
        ranks = self._pending.setdefault(log.context, {})
        self._names[log.context] = log.name
        if rank in ranks and ranks[rank].end != log.first:  # A log was lost.
            self.is_whole = False
            self._count -= len(ranks.pop(rank).calls)
        ranks.setdefault(rank, _Pending(log.first, log.group)).calls.extend(
            map(calls.__getitem__, memoryview(log.order).cast("H"))
        )
        self._count += len(log.order) // 2
        if len(ranks) == log.size:
            self._compare(log.context)
        if self._count > _MOST_PENDING:
            self.is_whole = False
            self.compare_the_rest()

    def skipped(self) -> list[Found]:
        """For whole logs of a job that is over: the calls that are still waiting for some other rank's."""
        found = []
        for context, ranks in self._pending.items():
            if context not in self._out_of_step:
                first = min(ranks.values(), key=lambda each: each.first).calls[0].arguments
                parts = [Part(rank, each.calls[0].arguments.site, "calls it") for rank, each in sorted(ranks.items())]
                text = f"not every rank of {self._names[context] or 'a communicator'} called {first.operation}"
                found.append(Found("collective_skipped", text, parts, max(len(each.calls) for each in ranks.values())))
        return found

    def compare_the_rest(self) -> None:
        for context in list(self._pending):
            while context in self._pending:
                self._compare(context)

    def found(self) -> list[Found]:
        return list(self._found.values())

    def _compare(self, context: int) -> None:
        """As far as all the logs reach. That uses up at least one of them."""
        ranks = dict(sorted(self._pending.pop(context).items()))
        first, end = max(each.first for each in ranks.values()), min(each.end for each in ranks.values())
        if first < end and len(ranks) > 1:
            columns = (each.calls[first - each.first : end - each.first] for each in ranks.values())
            for calls, count in Counter(zip(*columns, strict=True)).items():
                made = dict(zip(ranks, (call.arguments for call in calls), strict=True))
                for rank, call in bystanders.agreeing(made, lambda rank: ranks[rank].group).items():
                    made[rank] = replace(call, site=made[rank].site, is_blocking=made[rank].is_blocking)
                self._judge(context, made, count)
        for each in ranks.values():
            used = max(end - each.first, 0)
            self._count -= used
            each.first += used
            del each.calls[:used]
        if rest := {rank: each for rank, each in ranks.items() if each.calls}:
            self._pending[context] = rest
        else:
            del self._names[context]

    def _judge(self, context: int, calls: dict[int, CollectiveCall], count: int) -> None:
        if not (disagreement := _disagreement(calls)):
            return
        subject, roles = disagreement
        key = subject, tuple((rank, call.site) for rank, call in calls.items())
        if earlier := self._found.get(key):
            self._found[key] = earlier._replace(times=earlier.times + count)
        elif context not in self._out_of_step and len(self._found) < LISTED:
            text = f"the ranks of {self._names[context] or 'a communicator'} disagree on {subject}"
            parts = [Part(rank, call.site, roles[rank]) for rank, call in calls.items()]
            self._found[key] = Found("collective_mismatch", text, parts, count)
        if len({call.operation for call in calls.values()}) > 1:  # Whatever differs later may only follow from this.
            self._out_of_step.add(context)


def _disagreement(calls: dict[int, CollectiveCall]) -> tuple[str, dict[int, str]] | None:
    """What they disagree on, and each rank's side."""
    each = calls.values()
    operation = next(iter(each)).operation
    if len({call.operation for call in each}) > 1:
        return "which collective comes next", {rank: f"calls {words.operation(call)}" for rank, call in calls.items()}
    if len({call.root for call in each}) > 1:
        return f"the root of {operation}", {rank: f"gives {words.root(call)}" for rank, call in calls.items()}
    if len({call.sizes for call in each}) > 1:
        return f"the count or type in {operation}", {rank: f"gives {call.amount}" for rank, call in calls.items()}
    # For objects, a function such as `max` may well do what a predefined operation does.
    reductions = {
        call.reduction for call in each if (call.reduction, call.sizes) != (PROGRAMS_FUNCTION, _SIZES_OF_OBJECTS)
    }
    if len(reductions) > 1:
        return f"the operation in {operation}", {rank: f"gives {call.reduction}" for rank, call in calls.items()}
    if len({call.is_blocking for call in each}) > 1:
        forms = {rank: f"calls the {'' if call.is_blocking else 'non-'}blocking form" for rank, call in calls.items()}
        return f"whether {operation} blocks", forms
    return None
