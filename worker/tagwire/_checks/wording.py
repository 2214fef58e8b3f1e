"""Puts this rank's mistakes into words."""

from typing import Any

from tagwire._native import contents, sites
from tagwire_common.protocol.observations import Mistake, MistakeKind, Part

Key = tuple[Any, ...]
"""A mistake's kind and site, and then whatever else its wording needs."""

_ORDERS = {contents.C_ORDER: "C order", contents.FORTRAN_ORDER: "Fortran order"}
_REMEDIES = {
    "type_mismatch": "The bytes are copied as they are, so use one dtype on both sides",
    "order_mismatch": "Its items end up in the wrong places, so use numpy.ascontiguousarray or one order on both sides",
    "object_into_buffer": (
        "The buffer gets a pickle. The lower-case send goes with recv, and the upper-case Send with Recv; "
        "in tagwire's own API, send_buffer goes with recv_into"
    ),
}


def mistake_of(key: Key, count: int, rank: int) -> Mistake:
    kind, site, *details = key
    if kind in ("type", "order"):
        return _signatures(key, count, rank)
    if kind == "conflict":
        return _conflict(key, count)
    call = sites.call_at(site) or "a call"

    def mistake(kind: MistakeKind, text: str, role: str, *others: Any) -> Mistake:
        return Mistake(kind, text, [Part(rank, site, role), *(Part(rank, *other) for other in others)], count)

    if kind == "count":
        parts = [Part(details[0], details[1], "sends a block"), Part(rank, site, "expects a block of another size")]
        return Mistake("count_mismatch", f"the ranks disagree on a count in {call}", parts, count, True)
    if kind == "datatype":
        stated, stored = map(contents.name_of, details)
        return mistake("wrong_datatype", f"{call} is given an array of {stored} with a datatype for {stated}", "")
    if kind == "changed":
        text = f"the buffer of {call} was changed while its request was pending"
        return mistake(
            "send_buffer_changed", text, "starts it", *[(each, "has changed it by then") for each in details if each]
        )
    if kind == "alias":
        return mistake(
            "overlapping_buffers", f"the {'send and receive buffers' if details[0] else 'blocks'} of {call} overlap", ""
        )
    other, is_written = details
    verb = "receives into" if is_written else "sends from"
    text = f"{call} {verb} memory that a pending {sites.call_at(other) or 'receive'} may still write to"
    return mistake("overlapping_buffers", text, f"{verb} it", (other, "is pending"))


def _conflict(key: Key, count: int) -> Mistake:
    _, _, origin, site, verb, other, other_site, other_verb, is_passive = key
    when = "in one epoch"
    if is_passive:
        when = "with no flush between them" if origin == other else "under shared locks"
    text = f"two accesses{' of one rank' * (origin == other)} touch the same bytes of a window {when}"
    parts = dict.fromkeys([Part(origin, site, verb), Part(other, other_site, other_verb)])
    return Mistake("conflicting_accesses", text, list(parts), count)


def never_completed(site: int, count: int, rank: int) -> Mistake:
    text = f"the request of {sites.call_at(site) or 'a call'} was never completed"
    return Mistake("request_not_completed", text, [Part(rank, site, "")], count)


def warning(key: Key, rank: int) -> str:
    """For a mistake that is looked for in every job."""
    kind, own, other = _sides(key)
    peer, is_collective = key[2], key[6]
    if is_collective and peer == rank:
        return f"rank {rank} sends {other} in a collective, and receives it as {own}. {_REMEDIES[kind]}"
    if is_collective:
        return f"rank {rank} gives {own} to a collective, and rank {peer} gives {other}. {_REMEDIES[kind]}"
    return f"rank {peer} sent {other}, and rank {rank} receives it as {own}. {_REMEDIES[kind]}"


def _sides(key: Key) -> tuple[MistakeKind, str, str]:
    kind, _, _, _, expected, found, _ = key
    if kind == "order":
        return "order_mismatch", f"an array in {_ORDERS[expected]}", f"an array in {_ORDERS[found]}"
    own, other = contents.name_of(expected), contents.name_of(found)
    if own == other:
        own = "another mix of types"
    return "object_into_buffer" if found == contents.PICKLE else "type_mismatch", own, other


def _signatures(key: Key, count: int, rank: int) -> Mistake:
    _, site, peer, peer_site, _, _, is_collective = key
    kind, own, other = _sides(key)
    if is_collective and peer == rank:
        return Mistake(
            kind, f"a collective sends {other}, and receives it as {own}", [Part(rank, site, "")], count, True
        )
    if is_collective:
        text = "ranks give {} and {} to one collective".format(*sorted([own, other]))
        own = own.replace("another", "a")
        return Mistake(
            kind, text, [Part(peer, peer_site, f"gives {other}"), Part(rank, site, f"gives {own}")], count, True
        )
    parts = [Part(peer, peer_site, f"sends {other}"), Part(rank, site, f"receives {own}")]
    return Mistake(kind, f"{other} is received as {own}", parts, count)
