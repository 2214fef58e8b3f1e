"""The origin's side of the one-sided protocol: accesses, flushes and locks.

An access is performed at once where this rank can reach the target's memory, and otherwise travels as a request. Both
ways end in `WindowMemory.perform`, under the same mutex. While any request to a target is under way, later accesses
follow it as requests too, which keeps their order.

Requests need no credit, since a target serves each one as it arrives. The caller bounds a target's `backlog`.
"""

from __future__ import annotations

from collections import deque

from tagwire._engine import serving, windows
from tagwire._engine.operation import Completions, Operation
from tagwire._engine.peers import Peer, Peers
from tagwire._engine.serving import Server
from tagwire._engine.windows import Target, Window
from tagwire._native import buffers, headers, locks, metrics, states
from tagwire._native import windows as actions
from tagwire._native.buffers import Buffer
from tagwire._native.headers import Packet
from tagwire._native.metrics import Metrics
from tagwire._native.windows import Access

REQUEST_BYTES = 512
"""What a request and its answer take of memory, besides their payloads."""


class OneSided:
    def __init__(self, peers: Peers, completions: Completions, counts: Metrics, finished: Operation) -> None:
        self.peers = peers
        self.completions = completions
        self.metrics = counts
        self.finished = finished
        self.server = Server(peers)
        self.windows: dict[int, Window] = {}
        self.requests = 0
        self.queued: dict[Target, Window] = {}
        """The locks that this rank waits for in tables that it can read."""

    def open(self, window: Window) -> None:
        self.windows[window.context] = window

    def close(self, window: Window) -> None:
        self.windows.pop(window.context, None)

    def access(self, window: Window, target: Target, access: Access, prefers_request: bool) -> Operation:
        """It is done once the origin's buffers are the program's again. The access is within the target's `ranges`."""
        peer = self._peer(target)
        if peer.state >= states.LEFT:
            return self._lost(window, target, states.ACCESS)
        fetched = 0 if access.result is None else access.nbytes - access.skip
        sent = 0 if access.data is None else access.data.nbytes
        memory, kind = target.memory, min(access.action, actions.REPLACE)
        if memory is not None and target.is_idle() and memory.can_perform(access, prefers_request):  # noqa: SIM102
            if memory.perform(access, access.skip, access.nbytes - access.skip):
                self.metrics.accessed(
                    peer.rank, kind, metrics.SELF if target is window.own else metrics.SHM, sent, fetched
                )
                return self.finished
        peer.connection.prepare()
        self.metrics.accessed(peer.rank, kind, peer.connection.transport, sent, fetched)
        if access.shape is not None and not access.shape.equals(target.sent_shape):
            self.describe(window, target, headers.SHAPE, access.shape.encode())
            target.sent_shape = access.shape
        is_copied = sent <= serving.COPIED_UP_TO
        operation = self.finished if is_copied and not fetched else self._await_answer(window, target)
        if fetched:
            operation.buffer, operation.capacity = access.result, fetched
            operation.is_lent = access.action == actions.GET and fetched > serving.COPIED_UP_TO
            target.lent += operation.is_lent
        signature = windows.signature_of(access, operation is not self.finished)
        packet = window.packet(headers.ACCESS, operation.number, access.offset, access.nbytes, signature)
        if access.data is not None:
            windows.load(packet, access.data, sent, is_copied)
        elif access.skip:
            windows.load(packet, buffers.buffer_of(int.to_bytes(access.skip, 7), False), 7, True)
        target.backlog += REQUEST_BYTES + (sent if is_copied else 0) + (0 if operation.is_lent else fetched)
        target.is_unconfirmed = operation is self.finished
        window.busy[target] = None
        peer.send(packet)
        return operation

    def describe(self, window: Window, target: Target, what: int, description: Buffer) -> None:
        packet = window.packet(headers.DESCRIBE, 0, what, description.nbytes, 0)
        self._peer(target).send(windows.load(packet, description, description.nbytes, False))

    def flush(self, window: Window, target: Target, is_local: bool) -> Operation:
        """It is done once every access so far is: at the target, or if it `is_local`, as far as the buffers go."""
        if target.is_unconfirmed and not is_local:
            return self.inquire(window, target, -1)
        if target.awaited:
            return target.awaited[-1]
        if not target.is_unconfirmed and window.busy:
            window.busy.pop(target, None)
        return self.finished

    def has_only_rings_to_wait_for(self, window: Window) -> bool:
        """Whether all of this rank's requests that may be unserved lie in rings, and need no answer."""
        for target in window.busy:
            connection = self._peer(target).connection
            if target.awaited or target.has_refused or connection.queued or connection.transport != metrics.SHM:
                return False
        return True

    def confirm_all(self, window: Window) -> None:
        """The caller has found out by other means that every request has been served."""
        for target in window.busy:
            target.is_unconfirmed, target.backlog = False, 0
        window.busy.clear()

    def inquire(self, window: Window, target: Target, address: int) -> Operation:
        """Asks for an answer, which also adds the range around `address`, if there is one, to the target's `ranges`."""
        peer = self._peer(target)
        if peer.state >= states.LEFT:
            target.is_unconfirmed = False
            return self._lost(window, target, states.ACCESS)
        peer.connection.prepare()
        operation = self._await_answer(window, target)
        target.is_unconfirmed = False
        peer.send(window.packet(headers.INQUIRE, operation.number, max(address, 0), address >= 0, 0))
        return operation

    def lock(self, window: Window, target: Target, mode: int, may_queue: bool) -> Operation:
        """A request that may not queue is `cancelled` if the lock is taken."""
        peer = self._peer(target)
        if peer.state >= states.LEFT:
            return self._lost(window, target, states.LOCK)
        self.requests += 1
        verdict = locks.QUEUED
        if target.table is not None:
            verdict = target.table.acquire(window.own.index, mode, self.requests, may_queue)
            if verdict == locks.GRANTED:
                return self.finished
        else:
            peer.connection.prepare()
            peer.send(window.packet(headers.LOCK, self.requests, may_queue, mode, 0))
        operation = target.lock_request = self._operation(window, target, states.LOCK)
        operation.number, operation.tag = self.requests, mode
        if verdict != locks.QUEUED:
            self._on_verdict(window, target, verdict)
        elif target.table is not None:
            self.queued[target] = window
        return operation

    def audit(self) -> None:
        """Now and then. Whoever owes this rank a verdict may be held up, behind a full ring or without its GIL."""
        for target, window in list(self.queued.items()):
            assert target.table is not None
            for index in window.scope.failed[target.buried :]:
                target.buried += 1
                self.server.announce(window, target.index, index, target.table.bury(index))
            if target.lock_request is not None and target.table.is_held_by(window.own.index):
                target.lock_request.culprit = -1
                self._on_verdict(window, target, locks.GRANTED)

    def can_unlock(self, target: Target) -> bool:
        """Whether the next holder cannot overtake this rank's accesses. If not, flush first."""
        return not target.lent if target.table is None else target.is_idle()

    def unlock(self, window: Window, target: Target) -> None:
        """Gives up the lock, or the request for it. A flush confirms that, which matters if this rank then dies."""
        if target.lock_request is not None:
            target.lock_request = None
            self.queued.pop(target, None)
        if target.table is not None:
            self.server.announce(window, target.index, window.own.index, target.table.release(window.own.index))
        elif self._peer(target).state < states.LEFT:
            self._peer(target).send(window.packet(headers.UNLOCK, 0, 0, 0, 0))
            target.is_unconfirmed, window.busy[target] = True, None

    def handle(self, peer: Peer, packet: Packet) -> bool:
        """False for a packet that no rank would send. An UNLOCK may well come after its window has been freed."""
        window: Window | None = self.windows.get(packet.context)
        if window is None:
            return True
        index = window.scope.ranks.get(peer.rank, -1)
        if index < 0:
            return False
        if packet.kind == headers.ANSWER:
            return self._on_answer(window.targets[index], packet)
        if packet.kind != headers.VERDICT:
            return self.server.handle(window, peer, index, packet)
        if max(packet.tag, packet.size + locks.BUSY, packet.signature) >= len(window.targets):
            return False
        target: Target = window.targets[packet.tag]
        if target.lock_request is not None and target.lock_request.number == packet.number:
            target.lock_request.culprit = window.scope.members[packet.signature]
            self._on_verdict(window, target, packet.size + locks.BUSY)
        return True

    def lose(self, peer: Peer) -> None:
        """The peer's process has ended."""
        for window in self.windows.values():
            index = window.scope.ranks.get(peer.rank, -1)
            if index < 0:
                continue
            target: Target = window.targets[index]
            while target.awaited:
                self.completions.fail(target.awaited.popleft(), states.PEER_FAILED, peer.rank)
                target.is_unconfirmed = True  # So the next flush fails too.
            if target.lock_request is not None:
                self._on_verdict(window, target, index)
            target.lent = target.backlog = 0
            window.origins.pop(index, None)
            assert window.own.table is not None
            self.server.announce(window, window.own.index, index, window.own.table.bury(index))

    def users(self) -> list[Operation]:
        """A rank that leaves without freeing a window serves it until the others leave. This has a wait for each."""
        found = []
        for window in self.windows.values():
            for target in window.targets:
                if target is not window.own and self._peer(target).state == states.ALIVE:
                    found.append(self._operation(window, target, states.EXPOSURE))
        return found

    def _on_answer(self, target: Target, packet: Packet) -> bool:
        is_refusal = packet.signature & headers.OUTSIDE != 0
        if is_refusal:
            target.has_refused = True
            target.ranges.remove(0, headers.EVERY_BIT)
        operation: Operation | None = target.awaited[0] if target.awaited else None
        if operation is None or operation.number != packet.number:
            return is_refusal
        if packet.length:
            if operation.buffer is None or operation.nbytes + packet.length > operation.capacity:
                return False
            operation.buffer.copy_from(operation.nbytes, packet.payload, packet.offset, packet.length)
            operation.nbytes += packet.length
        elif 0 < packet.size <= headers.EVERY_BIT - packet.tag:
            target.ranges.add(packet.tag, packet.tag + packet.size)
        if packet.signature & headers.ANSWERED and packet.flags & headers.LAST:
            assert target.awaited is not None
            target.awaited.popleft()
            target.lent -= operation.is_lent
            if target.is_idle():
                target.backlog = 0
            self.completions.fail(operation, states.OUTSIDE_WINDOW if is_refusal else states.SUCCEEDED, target.rank)
        return True

    def _on_verdict(self, window: Window, target: Target, verdict: int) -> None:
        operation, target.lock_request = target.lock_request, None
        assert operation is not None
        self.queued.pop(target, None)
        if verdict >= 0:
            self.completions.fail(operation, states.PEER_FAILED, window.scope.members[verdict])
        else:
            operation.cancelled = verdict == locks.BUSY
            self.completions.finish(operation)

    def _peer(self, target: Target) -> Peer:
        if target.peer is None:
            target.peer = self.peers.get(target.rank)
        return target.peer

    def _operation(self, window: Window, target: Target, kind: int) -> Operation:
        operation = Operation.__new__(Operation)
        operation.kind, operation.scope, operation.context = kind, window.scope, window.context
        operation.peer = target.rank
        return operation

    def _await_answer(self, window: Window, target: Target) -> Operation:
        operation = self._operation(window, target, states.ACCESS)
        self.requests += 1
        operation.number, operation.moving = self.requests, True
        if target.awaited is None:
            target.awaited = deque()
        target.awaited.append(operation)
        return operation

    def _lost(self, window: Window, target: Target, kind: int) -> Operation:
        operation = self._operation(window, target, kind)
        self.completions.fail(operation, states.PEER_FAILED, target.rank)
        return operation
