"""Makes one finding of all the times that the same lines made the same mistake, on whichever ranks."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.report import Cause, Finding, Place
from tagwire_common.protocol.observations import Observations, Part
from tagwire_common.protocol.views import Frame

LISTED = 100

_ADVICE: dict[Cause, str] = {
    "type_mismatch": "The bytes are copied as they are. Use one dtype on both sides, or bytes if that is meant.",
    "order_mismatch": "The items end up in the wrong places. Use one order on both sides.",
    "object_into_buffer": "The buffer gets a pickle. Receive an object with recv, or send a buffer.",
    "count_mismatch": "Each block must have the same size at its sender and at its receiver.",
    "wrong_datatype": "Leave the datatype out, so that it follows from the array.",
    "send_buffer_changed": "The receiver may get old or new values. Wait for the request first, or send a copy.",
    "overlapping_buffers": "Give each its own memory, or use the call's form that works in place.",
    "request_not_completed": "Wait for the request, or test it until it is done.",
    "conflicting_accesses": (
        "Either may come first, or their bytes may mix. Complete one before the other begins, "
        "take an exclusive lock, or make both accumulates."
    ),
    "message_not_received": "Look for a wrong tag or rank, or for loops that send more than they receive.",
    "collective_mismatch": "Every rank of a communicator must call the same collectives, in the same order, alike.",
    "collective_skipped": "Every rank of a communicator must call each collective.",
    "needs_buffering": (
        "With longer messages, or under another MPI, this deadlocks. "
        "Use sendrecv or a non-blocking send, or put the calls in an order that needs no buffer."
    ),
}


class Found(NamedTuple):
    cause: Cause
    text: str
    parts: list[Part]
    times: int
    counted_by: int | None = None
    """The rank that counted them, if other ranks may have counted the same calls."""


def merged(found: Iterable[Found], observed: Mapping[int, Observations]) -> list[Finding]:
    def frame(part: Part) -> Frame | None:
        site = observed[part.rank].sites.get(part.site) if part.rank in observed else None
        return site.where if site else None

    alike: dict[object, list[Found]] = {}
    for each in found:
        # Where a change to a buffer is noticed can depend on timing.
        parts = each.parts[:1] if each.cause == "send_buffer_changed" else each.parts
        lines = frozenset(words.place(where) for part in parts if (where := frame(part)))
        alike.setdefault((each.cause, each.text, lines), []).append(each)
    findings = []
    for group in list(alike.values())[:LISTED]:
        ranks: dict[tuple[str, str], tuple[Frame | None, set[int]]] = {}
        for part in (part for each in group for part in each.parts):
            where = frame(part)
            ranks.setdefault((words.place(where) if where else "", part.role), (where, set()))[1].add(part.rank)
        places = [Place(sorted(numbers), where, role) for (_, role), (where, numbers) in ranks.items()]
        findings.append(_finding(group[0], places, _count(group)))
    return findings


def _count(group: list[Found]) -> int:
    most: Counter[int | None] = Counter()
    for each in group:
        most[each.counted_by] = (
            most[None] + each.times if each.counted_by is None else max(most[each.counted_by], each.times)
        )
    return max(most.values())


def _finding(first: Found, places: list[Place], count: int) -> Finding:
    evidence = []
    for place in places:
        line = words.ranks(place.ranks) + (f" at {words.place(place.where)}" if place.where else "")
        line += f" ({place.role})" if place.role else ""
        evidence.append(f"{line}:  {place.where.code}" if place.where and place.where.code else line)
    return Finding(
        first.cause,
        sorted({rank for place in places for rank in place.ranks}),
        first.text + (f" ({count:,} times)" if count > 1 else ""),
        evidence,
        _ADVICE[first.cause],
        is_mistake=True,
        count=count,
        places=places,
    )
