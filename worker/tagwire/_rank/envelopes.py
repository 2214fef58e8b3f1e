"""Describes copies of pending operations as the envelopes that diagnosis reads.

This is where each kind of operation says what it waits for. A kind that is not named here is `unknown`, and a proof
takes that to end by itself. So a new kind of wait can be missed as a deadlock, but is never mistaken for one.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from tagwire._engine import collective_tags
from tagwire._engine.matching import EVERY_BIT
from tagwire._engine.partition_tags import POST, name_of_part
from tagwire._native import headers, locks, metrics, states
from tagwire._progress.pending import MESSAGE, Pending
from tagwire_common.protocol.views import PROTOCOLS, WHOLE_JOB, Collective, Envelope, LockEntry, LockTable, WantedLock

UNKNOWN = Envelope("unknown", 0, None, None)


def collective_of(tag: int) -> Collective:
    return Collective(*collective_tags.decode(tag))


def addressed(peer: int, context: int, tag: int) -> Envelope:
    internal = context & headers.INTERNAL
    return Envelope(
        "message",
        context & ~headers.INTERNAL,
        None if peer < 0 else peer,
        None if internal else tag,
        collective=collective_of(tag) if internal else None,
        part=name_of_part(context, tag),
    )


def envelope_of(entry: Pending, now_ns: int = 0) -> Envelope:
    """Without the time it has no age, so that two looks at one wait compare equal."""
    age = (now_ns - entry.since) / 1e9 if now_ns and entry.since else 0.0
    base = replace(addressed(entry.peer, entry.context, entry.tag), age=age)
    if entry.kind == MESSAGE:
        return replace(base, nbytes=entry.nbytes, protocol=PROTOCOLS[entry.protocol], site=entry.site)
    if entry.kind == states.AGREEMENT:
        return replace(base, kind="agree", tag=None)
    if entry.kind in (states.ACCEPT, states.CONNECT):
        awaited = "Connect" if entry.kind == states.ACCEPT else "Accept"
        return Envelope("port", WHOLE_JOB, None, entry.tag, part=awaited, age=age)
    if entry.kind == states.ACCESS:
        return replace(base, kind="access", tag=None, state="moving")
    if entry.kind == states.LOCK:  # It is `moving` until the broker has found who stands in its way.
        wanted = WantedLock(entry.peer, entry.tag == locks.EXCLUSIVE)
        return replace(base, kind="lock", tag=None, state="moving", lock=wanted)
    if entry.kind == states.EXPOSURE:
        return replace(base, kind="exposure", tag=None)
    if base.part and entry.tag >= POST and entry.kind != states.SEND:
        return replace(base, kind="epoch", tag=None, state="moving" if entry.moving else "unmatched")
    if entry.kind == states.SEND:
        return replace(
            base,
            kind="send",
            state="held" if entry.held else "moving" if entry.moving else "unmatched",
            nbytes=entry.nbytes,
            protocol=PROTOCOLS[metrics.SYNC if entry.sync else entry.protocol],
            out_of_credit=entry.out_of_credit,
            site=entry.site,
        )
    if entry.kind in (states.RECEIVE, states.PROBE, states.CLAIM):
        return replace(
            base,
            kind="receive" if entry.kind == states.RECEIVE else "probe",
            tag=base.tag if entry.mask or entry.moving else None,
            state="moving" if entry.moving else "unmatched",
            mask=entry.mask if 0 < entry.mask < EVERY_BIT else None,
            nbytes=None if entry.nbytes < 0 else entry.nbytes,
        )
    return UNKNOWN


def lock_table_of(context: int, target: int, members: Sequence[int], listing: list[tuple[int, int, int]]) -> LockTable:
    entries = [LockEntry(members[rank], mode == locks.EXCLUSIVE, not ticket) for ticket, rank, mode in listing]
    return LockTable(context, target, entries)
