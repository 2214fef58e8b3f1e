# cython: annotation_typing=True
"""How the ranks of a new window agree on its memory.

Those that share memory, its *mates*, also share one mapping. It has their lock tables and a barrier, and then, if the
window allocates, their parts. All ranks say what they want, and the first mate hands the others the mapping.

A new mapping costs several times as much as all the rest, so a rank keeps its latest small one. The next window takes
that if every rank offers the mapping of one and the same earlier window, and nothing views it any more.
"""

from __future__ import annotations

import mmap
import os
from typing import Any

from tagwire import _constants as c
from tagwire._collectives import payloads
from tagwire._collectives.call import Call
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT
from tagwire._errors import MPIError, error
from tagwire._native import locks
from tagwire._native.barriers import barrier_bytes
from tagwire._native.windows import map_memory
from tagwire._ops.windows import memfds

CODEC = DEFAULT
ALLOCATING = (c.WIN_FLAVOR_ALLOCATE, c.WIN_FLAVOR_SHARED)
LARGEST = 1 << 62
SMALL = 64 << 10
APART = 128
"""Parts that need not be contiguous share no cache lines."""
STAGGER = 2048
"""Where in its page a large part begins. A large array begins 16 bytes into its own, and on AMD's processors, a copy
to just beyond its source's place in a page is several times slower.
"""

_spares: list[tuple[int, list[int], Any]] = []
"""At most one: the context of its window, the mates as world ranks, and the mapping."""


class Offer:
    def __init__(self, fields: tuple[Any, ...]) -> None:
        self.flavor, self.nbytes, self.unit, self.address, self.is_contiguous = fields[:5]
        self.spare, self.mailbox, self.problem = fields[5:]


class Agreement:
    offers: list[Offer]
    starts: list[int]
    """Where each mate's part begins, if the window allocates."""
    mapping: Any
    """Or else the OSError that stood in its way."""
    nbytes: Any


def gathered(call: Call, own: object) -> Steps[list[Any]]:
    return [CODEC.copy(payload) for payload in (yield from payloads.allgather(call, CODEC.pack(own)))]


def agree(call: Call, wish: tuple[Any, ...], mates: list[int], world_mates: list[int]) -> Steps[Any]:
    """`wish` has the first five fields of an offer. Returns an Agreement, or the error that all ranks are to raise."""
    agreement: Agreement = Agreement()
    context, spare = _take_spare(world_mates)
    mailbox, problem = None, ""
    try:
        while True:
            if spare is None and call.rank != mates[0]:
                try:
                    mailbox = mailbox or memfds.open_mailbox()
                except OSError as cause:
                    problem = f"rank {call.rank} cannot open a socket: {cause.strerror}"
            own = (*wish, context, None if mailbox is None else mailbox.getsockname(), problem)
            agreement.offers = [Offer(fields) for fields in (yield from gathered(call, own))]
            refusal = _refusal(agreement.offers, len(mates))
            if refusal is not None:
                return refusal
            if _can_go_on(agreement.offers):
                break
            context, spare = 0, None
        _arrange(agreement, mates)
        if spare is None:
            yield from _map(call, agreement, mates, mailbox)
        else:
            yield from _reuse(call, agreement, mates, spare)
        return agreement
    finally:
        if mailbox is not None:
            mailbox.close()


def keep(context: int, world_mates: list[int], mapping: Any) -> None:
    """For the mapping of a window that all its ranks have freed."""
    if mapping.whole.nbytes == SMALL:
        _spares[:] = [(context, world_mates, mapping.whole)]


def _take_spare(world_mates: list[int]) -> tuple[int, Any]:
    if _spares and _spares[0][1] == world_mates and not _spares[0][2].is_lent:
        context, _, mapping = _spares.pop()
        return context, mapping
    return 0, None


def _refusal(offers: list[Offer], mates: int) -> MPIError | None:
    offer: Offer
    flavor = offers[0].flavor
    for rank, offer in enumerate(offers):
        if offer.flavor != flavor:
            return error(c.ERR_RMA_FLAVOR, f"ranks 0 and {rank} make this window with different calls")
        if offer.nbytes > LARGEST:
            return error(c.ERR_NO_MEM, f"rank {rank} cannot get {offer.nbytes:,} bytes for the window")
        if offer.problem:
            return error(c.ERR_OTHER, offer.problem)
    if flavor == c.WIN_FLAVOR_SHARED and mates < len(offers):
        problem = "the ranks are on several workers, and so cannot share memory: use Split_type(COMM_TYPE_SHARED) first"
        return error(c.ERR_RMA_SHARED, problem)
    return None


def _can_go_on(offers: list[Offer]) -> bool:
    """Whether no rank has offered a spare mapping, or all can use theirs. All ranks give the same answer."""
    offer: Offer
    spare, most = offers[0].spare, _control_bytes(len(offers), len(offers))
    for offer in offers:
        if offer.spare != spare:
            return False
        most += offer.nbytes + _alignment(offer.nbytes) if offer.flavor in ALLOCATING else 0
    return not spare or most <= SMALL


def _control_bytes(mates: int, size: int) -> Any:
    return _round_up(mates * locks.table_bytes(size) + barrier_bytes(mates), mmap.PAGESIZE) + STAGGER


def _alignment(nbytes: Any) -> Any:
    return mmap.PAGESIZE if nbytes >= mmap.PAGESIZE else APART


def _round_up(number: Any, multiple: Any) -> Any:
    return (number + multiple - 1) // multiple * multiple


def _arrange(agreement: Agreement, mates: list[int]) -> None:
    offers = agreement.offers
    total, is_contiguous = _control_bytes(len(mates), len(offers)), all([each.is_contiguous for each in offers])  # noqa: C419
    agreement.starts = []
    for mate in mates if offers[0].flavor in ALLOCATING else ():
        if not is_contiguous:
            total = _round_up(total - STAGGER, _alignment(offers[mate].nbytes)) + STAGGER
        agreement.starts.append(total)
        total += offers[mate].nbytes
    agreement.nbytes = total


def _reuse(call: Call, agreement: Agreement, mates: list[int], spare: Any) -> Steps[None]:
    if call.rank == mates[0]:
        spare.clear(agreement.nbytes)
        yield [call.send(b"", mate) for mate in mates[1:]]
    else:
        yield [call.receive(mates[0])]
    agreement.mapping = spare.lend()


def _map(call: Call, agreement: Agreement, mates: list[int], mailbox: Any) -> Steps[None]:
    identity: Any = None
    descriptor, nbytes = -1, max(agreement.nbytes, SMALL)
    try:
        if mailbox is None:
            memfds.refuse_more_than_there_is(nbytes)
            if len(mates) > 1:
                descriptor = memfds.create(nbytes)
                identity = memfds.hand_out(descriptor, [agreement.offers[mate].mailbox for mate in mates[1:]])
        else:
            arrival = call.receive(mates[0])
            yield [arrival]
            identity = CODEC.copy(arrival.buffer)
            if type(identity) is str:
                raise OSError(0, identity)
            descriptor = memfds.collect(mailbox, identity)
        agreement.mapping = map_memory(descriptor, nbytes).lend()
    except OSError as cause:
        agreement.mapping, identity = cause, cause.strerror
    finally:
        if descriptor >= 0:
            os.close(descriptor)
    if mailbox is None:
        yield [call.send(CODEC.pack(identity), mate) for mate in mates[1:]]
