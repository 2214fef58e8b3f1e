"""The broker's end of the links to its workers. The broker owns the socket."""

import math
import os
from collections.abc import Callable

import msgspec

from tagwire._version import VERSION
from tagwire_worker.link.ends import WorkerPeer
from tagwire_worker.link.sequence import LINK_FRAME, MAX_PACKET_BYTES, Packet, Sequencer
from tagwire_worker.loop import Loop
from tagwire_worker.messages import FromWorker, Register, ToWorker

_PACKETS = msgspec.msgpack.Decoder(Packet)
_MESSAGES = msgspec.msgpack.Decoder(FromWorker)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Hub:
    """Turns frames into calls of `deliver`, of which a session's first is always a `Register`.

    `commit` is called before anything is sent or acknowledged, and must make what was delivered durable. If it raises,
    or `deliver` does, the session is closed unacknowledged, so the worker registers again and repeats itself.
    `transmit` sends a multipart message on the ROUTER without blocking or raising.
    `unanswered_seconds` gives the time since the kernel at the far end of a route was last heard.
    """

    def __init__(
        self,
        loop: Loop,
        transmit: Callable[[list[bytes]], object],
        deliver: Callable[[WorkerPeer, FromWorker], object],
        commit: Callable[[], object] = lambda: None,
        unanswered_seconds: Callable[[bytes], float] = lambda _: math.inf,
    ) -> None:
        self.malformed = 0
        self._unanswered_seconds = unanswered_seconds
        self._loop = loop
        self._transmit = transmit
        self._deliver = deliver
        self._commit = commit
        self._sessions: dict[str, _Session] = {}
        self._unflushed: dict[str, _Session] = {}

    def feed(self, route: bytes, frame: bytes) -> None:
        """Takes what followed `LINK_FRAME`."""
        try:
            packet = _PACKETS.decode(frame) if len(frame) <= MAX_PACKET_BYTES else None
        except _UNREADABLE:
            packet = None
        if packet is None:
            self.malformed += 1
            return
        if packet.version != VERSION:
            refusal = f"the broker is tagwire {VERSION} and this worker is {packet.version[:40]}; install one version"
            self._send(route, Packet(VERSION, packet.session, refusal=refusal))
            return
        session = self._sessions.get(packet.session) or self._open(packet)
        if session is None or packet.epoch not in ("", session.epoch):
            self._send(route, Packet(VERSION, packet.session))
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
        return self._loop.time() - self._unanswered_seconds(session.route)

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
        except _UNREADABLE:
            self.malformed += 1
            return None
        return message

    def _forget(self, session: "_Session") -> None:
        self.close(session)
        self._unflushed.pop(session.name, None)

    def _flush(self) -> None:
        sessions, self._unflushed = self._unflushed, {}
        try:
            self._commit()
        except Exception:
            for session in sessions.values():
                self._forget(session)
            raise
        for session in sessions.values():
            sequencer = session.sequencer
            for first, bodies in sequencer.due(self._loop.time()) or [(0, [])]:
                self._send(session.route, Packet(VERSION, session.name, session.epoch, first, bodies, sequencer.taken))

    def _send(self, route: bytes, packet: Packet) -> None:
        self._transmit([route, LINK_FRAME, msgspec.msgpack.encode(packet)])


class _Session:
    """It needs no timer: each of the worker's heartbeats is answered, with whatever is due again."""

    def __init__(self, hub: Hub, name: str) -> None:
        self.name = name
        self.epoch = os.urandom(8).hex()
        self.route = b""
        self.last_heard = 0.0
        self.sequencer = Sequencer()
        self._hub = hub

    def last_acknowledged(self) -> float:
        return self._hub.last_acknowledged(self)

    def send(self, message: ToWorker) -> None:
        self.sequencer.queue(msgspec.msgpack.encode(message))
        self._hub.flush_soon(self)

    def close(self) -> None:
        self._hub.close(self)
