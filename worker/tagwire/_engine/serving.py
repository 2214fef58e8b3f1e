"""The target's side of the one-sided protocol. The progress loop serves each request as it arrives, with no receive.

The requests of one origin arrive in order, and so do the fragments of each. Serving them in that order keeps the order
of accumulates, and makes any answer proof that all earlier requests are done.
"""

from __future__ import annotations

from tagwire._engine import windows
from tagwire._engine.peers import Peer, Peers
from tagwire._engine.windows import Origin, Window
from tagwire._native import arithmetic, buffers, headers, locks, shapes
from tagwire._native import windows as actions
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.windows import Access

COPIED_UP_TO = 32 << 10
"""A longer payload is sent from where it lies, so that memory must stay as it is until the payload has arrived."""
LONGEST_DESCRIPTION = 1 << 36
MOST_NOTES = 1 << 18


class Server:
    def __init__(self, peers: Peers) -> None:
        self.peers = peers

    def handle(self, window: Window, peer: Peer, index: int, packet: Packet) -> bool:
        """False for a packet that no rank would send."""
        assert window.own.table is not None
        if packet.kind == headers.LOCK:
            if packet.size not in (locks.SHARED, locks.EXCLUSIVE):
                return False
            verdict = window.own.table.acquire(index, packet.size, packet.number, packet.tag != 0)
            if verdict != locks.QUEUED:
                self.announce(window, window.own.index, window.own.index, [(index, packet.number, verdict)])
        elif packet.kind == headers.UNLOCK:
            self.announce(window, window.own.index, index, window.own.table.release(index))
        elif packet.kind == headers.INQUIRE:
            start, end = window.own.ranges.around(packet.tag) if packet.size else (0, 0)
            peer.send(window.packet(headers.ANSWER, packet.number, start, end - start, headers.ANSWERED))
        else:
            origin: Origin | None = window.origins.get(index)
            if origin is None:
                origin = window.origins[index] = Origin()
            if packet.kind == headers.DESCRIBE:
                return self._on_description(window, index, origin, packet)
            return self._on_access(window, peer, origin, packet)
        return True

    def announce(self, window: Window, target: int, cause: int, verdicts: list[tuple[int, int, int]] | None) -> None:
        """Tells ranks what has become of their requests for the lock on `target`, and which rank they waited for."""
        for index, number, verdict in verdicts or ():
            packet = window.packet(headers.VERDICT, number, target, verdict - locks.BUSY, cause)
            self.peers.get(window.scope.members[index]).send(packet)

    def _on_description(self, window: Window, index: int, origin: Origin, packet: Packet) -> bool:
        if packet.flags & headers.FIRST and packet.size <= LONGEST_DESCRIPTION:
            origin.stash, origin.access, origin.taken = Buffer(packet.size), None, 0
        if origin.stash is None or origin.access is not None or origin.taken + packet.length > origin.stash.nbytes:
            return False
        origin.stash.copy_from(origin.taken, packet.payload, packet.offset, packet.length)
        origin.taken += packet.length
        if origin.taken < origin.stash.nbytes:
            return True
        description, origin.stash = origin.stash, None
        if packet.tag == headers.NOTES:
            if len(window.notes) < MOST_NOTES:
                window.notes.append((index, description))
            return True
        origin.shape = shapes.decode(description)
        return origin.shape is not None

    def _on_access(self, window: Window, peer: Peer, origin: Origin, packet: Packet) -> bool:
        if packet.flags & headers.FIRST:
            origin.access, origin.taken, origin.stash = _access_in(packet, origin), 0, None
            if origin.access is None:
                return False
        access = origin.access
        if access is None:
            return True
        # Memory can be detached between two fragments.
        if window.own.ranges.first_outside(access.offset, access.nbytes, access.shape) >= 0:
            origin.access = origin.stash = None
            peer.send(window.packet(headers.ANSWER, packet.number, 0, 0, headers.ANSWERED | headers.OUTSIDE))
            return True
        try:
            return self._serve(window, peer, origin, access, packet)
        finally:
            access.data = access.result = None
            if packet.flags & headers.LAST:
                origin.access = None

    def _serve(self, window: Window, peer: Peer, origin: Origin, access: Access, packet: Packet) -> bool:
        memory, is_last = window.own.memory, packet.flags & headers.LAST != 0
        assert memory is not None
        answer = window.packet(headers.ANSWER, packet.number, 0, 0, headers.ANSWERED if is_last else 0)
        if access.action == actions.GET:
            peer.send(windows.load(answer, memory.view(access), access.nbytes, access.nbytes <= COPIED_UP_TO))
            return True
        if access.action == actions.NO_OP:
            origin.taken = (
                int.from_bytes(packet.payload.copy(packet.offset, packet.length)) if 0 < packet.length < 8 else 0
            )
        length = access.nbytes - origin.taken if access.action == actions.NO_OP else _take_items(origin, access, packet)
        if length < 0 or origin.taken + length > access.nbytes:
            origin.access = None
            return False
        if packet.signature & headers.FETCHES:
            access.result = Buffer(length)
            windows.load(answer, access.result, length, False)
        memory.perform(access, origin.taken, length)
        origin.taken += length
        if answer.length or (is_last and packet.signature & headers.WANTS_ANSWER):
            peer.send(answer)
        return True


def _access_in(packet: Packet, origin: Origin) -> Access | None:
    access = Access.__new__(Access)
    access.action, access.offset, access.nbytes = packet.signature & headers.ACTION, packet.tag, packet.size
    access.itemsize = packet.signature >> headers.DETAIL_SHIFT
    if packet.signature & headers.SHAPED:
        access.shape = origin.shape
        if access.shape is None or access.nbytes > access.shape.nbytes:
            return None
    if access.action == actions.COMBINE:
        access.kernel = arithmetic.kernel_with_code(access.itemsize)
        if access.kernel is None or access.nbytes % access.kernel.itemsize:
            return None
        access.itemsize = access.kernel.itemsize
    is_bad_swap = not packet.signature & headers.FETCHES or access.nbytes > actions.LARGEST_ITEM
    if access.itemsize > actions.LARGEST_ITEM or (access.action == actions.SWAP_IF_EQUAL and is_bad_swap):
        return None
    return access if access.action <= actions.SWAP_IF_EQUAL else None


def _take_items(origin: Origin, access: Access, packet: Packet) -> int:
    """Makes the whole items that have come the access's `data`. Returns how many of the target's bytes they fit."""
    data = buffers.part_of(packet.payload, packet.offset, packet.length) if packet.length else Buffer()
    if origin.stash is not None:
        joined = Buffer(origin.stash.nbytes + data.nbytes)
        joined.copy_from(0, origin.stash, 0, origin.stash.nbytes)
        joined.copy_from(origin.stash.nbytes, data, 0, data.nbytes)
        data, origin.stash = joined, None
    access.data, length = data, data.nbytes
    if access.action == actions.SWAP_IF_EQUAL and packet.flags & headers.LAST:
        return access.nbytes if length == 2 * access.nbytes else -1
    if access.action == actions.SWAP_IF_EQUAL:
        length = 0
    elif access.itemsize > 1 and origin.taken + length < access.nbytes:
        length -= length % access.itemsize
    if length < data.nbytes:
        origin.stash = data.copy(length, data.nbytes - length)
    return length
