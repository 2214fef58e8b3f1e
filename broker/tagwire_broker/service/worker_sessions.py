"""The broker's end of the sessions with its workers. The broker owns the socket."""

import logging
import os
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

import msgspec

from tagwire_common.protocol.messages import PROTOCOL, UNREADABLE, FromWorker, Register, ToWorker
from tagwire_common.session.ends import WorkerPeer
from tagwire_common.session.sequence import MAX_PACKET_BYTES, WORKER_FRAME, Packet, Sequencer, mismatch
from tagwire_common.system.loop import Loop
from tagwire_common.version import VERSION

log = logging.getLogger("tagwire.broker")

_PACKETS = msgspec.msgpack.Decoder(Packet)
_MESSAGES = msgspec.msgpack.Decoder(FromWorker)
_our_packet = partial(Packet, VERSION, protocol=PROTOCOL)


class Router(Protocol):
    def send(self, frames: list[bytes]) -> None:
        """Neither blocks nor raises."""

    def is_connected(self, route: bytes) -> bool: ...

    def unanswered_seconds(self, route: bytes) -> float:
        """The time since the kernel at the far end was last heard."""


class WorkerSessions:
    """Turns frames into calls of `deliver`, of which a session's first is always a `Register`.

    A worker keeps its output until a packet says that it is `kept`, which none does until `commit` has made all
    delivered output durable and returned True. Meanwhile each worker's window stops its output, and the rest goes on.
    If `commit` or `deliver` raises, the session is closed unacknowledged, so the worker registers again and repeats
    itself.
    """

    def __init__(
        self,
        loop: Loop,
        router: Router,
        deliver: Callable[[WorkerPeer, FromWorker], object],
        commit: Callable[[], bool] = lambda: True,
    ) -> None:
        self.malformed = 0
        self.paused = False
        self.router = router
        self._loop = loop
        self._deliver = deliver
        self._commit = commit
        self._sessions: dict[str, _Session] = {}
        self._unflushed: dict[str, _Session] = {}
        self._refused: deque[str] = deque(maxlen=1000)

    def feed(self, route: bytes, frame: bytes) -> None:
        """Takes what followed `WORKER_FRAME`."""
        try:
            packet = _PACKETS.decode(frame) if len(frame) <= MAX_PACKET_BYTES else None
        except UNREADABLE:
            packet = None
        if packet is None:
            self.malformed += 1
            return
        if refusal := mismatch(_our_packet(""), packet):
            if packet.session not in self._refused:
                self._refused.append(packet.session)
                log.warning("refused a worker, and told it: %s", refusal)
            self._send(route, _our_packet(packet.session, refusal=refusal))
            return
        session = self._sessions.get(packet.session) or self._open(packet)
        if session is None or packet.epoch not in ("", session.epoch):
            self._send(route, _our_packet(packet.session))
            return
        if route != session.route:
            session.route = route
            session.sequencer.rewind()
        session.last_heard = self._loop.time()
        self.flush_soon(session)
        try:
            self._take(session, packet)
        except Exception:
            self._forget(session)
            raise

    def flush_soon(self, session: "_Session") -> None:
        if session.name not in self._sessions:
            return
        if not self._unflushed:
            self._loop.call_soon(self._flush)
        self._unflushed[session.name] = session

    def last_acknowledged(self, session: "_Session") -> float:
        return self._loop.time() - self.router.unanswered_seconds(session.route)

    def close(self, session: "_Session") -> None:
        if self._sessions.get(session.name) is session:
            del self._sessions[session.name]

    def _open(self, packet: Packet) -> "_Session | None":
        if packet.epoch or packet.first or not packet.bodies or not isinstance(self._read(packet.bodies[0]), Register):
            return None
        session = self._sessions[packet.session] = _Session(self, packet.session)
        return session

    def _take(self, session: "_Session", packet: Packet) -> None:
        for body in session.sequencer.take(packet, session.last_heard):
            message = self._read(body)
            if message is not None and session.name in self._sessions:
                self._deliver(session, message)

    def _read(self, body: bytes) -> FromWorker | None:
        try:
            message: FromWorker = _MESSAGES.decode(body)
        except UNREADABLE:
            self.malformed += 1
            return None
        return message

    def _forget(self, session: "_Session") -> None:
        self.close(session)
        self._unflushed.pop(session.name, None)

    def _flush(self) -> None:
        sessions, self._unflushed = self._unflushed, {}
        try:
            is_durable = self._commit()
        except Exception:
            for session in sessions.values():
                self._forget(session)
            raise
        for session in sessions.values():
            sequencer = session.sequencer
            if is_durable:
                session.durable = sequencer.taken
            progress = sequencer.taken, session.durable, self.paused
            for first, bodies in sequencer.due(self._loop.time()) or [(0, [])]:
                self._send(session.route, _our_packet(session.name, session.epoch, first, bodies, *progress))

    def _send(self, route: bytes, packet: Packet) -> None:
        self.router.send([route, WORKER_FRAME, msgspec.msgpack.encode(packet)])


class _Session:
    """It needs no timer: each of the worker's heartbeats is answered, with whatever is due again."""

    def __init__(self, sessions: WorkerSessions, name: str) -> None:
        self.name = name
        self.epoch = os.urandom(8).hex()
        self.route = b""
        self.last_heard = 0.0
        self.sequencer = Sequencer()
        self.durable = 0
        """How many of the worker's messages it may forget."""
        self._worker_sessions = sessions

    def is_connected(self) -> bool:
        return self._worker_sessions.router.is_connected(self.route)

    def last_acknowledged(self) -> float:
        return self._worker_sessions.last_acknowledged(self)

    def send(self, message: ToWorker) -> None:
        self.sequencer.queue(msgspec.msgpack.encode(message))
        self._worker_sessions.flush_soon(self)

    def close(self) -> None:
        self._worker_sessions.close(self)
