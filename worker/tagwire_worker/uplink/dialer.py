"""The worker's end of a session: it dials the broker, and keeps what the broker has not acknowledged."""

import logging
import os
import socket
import threading
from collections.abc import Callable

import msgspec
import zmq

from tagwire_common.protocol.messages import (
    PROTOCOL,
    UNREADABLE,
    FromWorker,
    Goodbye,
    JobDone,
    Output,
    Registered,
    Rejected,
    ToWorker,
    TraceBatch,
    WorldDone,
    encode,
)
from tagwire_common.session import sockets
from tagwire_common.session.ends import UplinkUser
from tagwire_common.session.sequence import HEARTBEAT_SECONDS, WORKER_FRAME, Packet, Sequencer, mismatch
from tagwire_common.system.loop import Loop, Timer
from tagwire_common.version import VERSION
from tagwire_worker.host.network import Network
from tagwire_worker.uplink.outbox import Item, Outbox
from tagwire_worker.uplink.spool import Spool

log = logging.getLogger("tagwire.worker")

_PACKETS = msgspec.msgpack.Decoder(Packet)
_MESSAGES = msgspec.msgpack.Decoder(ToWorker)
_SILENT_SECONDS = 3.0
_RETRY_SECONDS = 0.25
_CONNECT_MILLISECONDS = 1100  # The kernel repeats its first packet after a second, and then ever more slowly.


class Dialer:
    """`endpoint` is asked at every attempt, since a broker may come back at another address."""

    def __init__(
        self,
        loop: Loop,
        endpoint: Callable[[], str],
        token: Callable[[], str],
        network: Network,
        spool: Spool,
    ) -> None:
        self.registered = False
        self.paused = False
        self.malformed = 0
        self._last_heard = loop.time()
        self.on_heard: Callable[[], None] = lambda: None
        self._loop = loop
        self._find_endpoint = endpoint
        self._find_token = token
        self._network = network
        self._spool = spool
        self._outbox = Outbox(spool)
        self._context: sockets.Context = zmq.Context()
        self._dealer: sockets.LoopSocket | None = None
        self._monitor: sockets.LoopSocket | None = None
        self._endpoint = ""
        self._dialling = False
        self._dialled_at = 0.0
        self._connected = False
        self._refusals = 0
        self._probing = False
        self._complaint = ""
        self._session = ""
        self._epoch = ""
        self._sequencer = Sequencer()
        self._leaving = False
        self._goodbye_is_due = False
        self._flush_is_due = False
        self._timer: Timer | None = None

    def open(self, user: UplinkUser) -> None:
        self._user = user
        self._tick()

    @property
    def congested(self) -> bool:
        return self._spool.full

    @property
    def idle(self) -> bool:
        """The broker has acknowledged everything."""
        return not (self._sequencer.backlog or self._outbox or self._goodbye_is_due)

    def send(self, message: FromWorker) -> None:
        """A new session repeats only what is in the outbox: its `Register` stands in for the rest."""
        if isinstance(message, Output | TraceBatch | WorldDone | JobDone):
            self._outbox.add(Item(message.job, encode(message)))
        elif isinstance(message, Goodbye):
            self._leaving, self._goodbye_is_due = True, bool(self._session)
        elif self._session:
            self._sequencer.queue(encode(message))
        self._flush_soon()

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._hang_up()
        self._spool.close()
        self._context.term()

    def _tick(self) -> None:
        self._timer = self._loop.call_later(HEARTBEAT_SECONDS if self._connected else _RETRY_SECONDS, self._tick)
        # After a partition, TCP's own back-off could outlast the broker's patience: a new connection is quicker.
        silent = self._loop.time() - max(self._last_heard, self._dialled_at) > _SILENT_SECONDS
        if (
            self._dealer is not None
            and not self._connected
            and not self._complaint
            and self._loop.time() > self._dialled_at + 1
        ):
            self._complain(f"no broker at {self._endpoint} yet; still trying")
        elif silent and self._connected:
            self._complain(f"no answer from the broker at {self._endpoint}; still trying")
        if self._dealer is None or silent or (not self._connected and self._has_moved()):
            self._dial()
        self._spool.use_disk = not self.registered or self.paused
        self._spool.spill()
        self._flush(even_if_empty=True)
        self._offer_room()

    def _offer_room(self) -> None:
        if not self._spool.full:
            self._user.uplink_cleared()

    def _has_moved(self) -> bool:
        try:
            return self._find_endpoint() != self._endpoint
        except Exception:  # `_dial` says what is wrong.
            return True

    def _dial(self) -> None:
        if self._dialling:
            return
        self._hang_up()
        try:
            self._endpoint, token = self._find_endpoint(), self._find_token()
        except Exception as error:
            self._complain(f"waiting for a broker: {error}")
            return
        self._dialling = True
        threading.Thread(target=self._resolve, args=(token,), name="tagwire-resolve", daemon=True).start()

    def _resolve(self, token: str) -> None:
        """On a thread, because a name server can take many seconds."""
        host, _, port = self._endpoint.removeprefix("tcp://").rpartition(":")
        try:
            address = socket.gethostbyname(host)
            self._network.face(address)
        except (OSError, UnicodeError) as error:
            self._loop.call_soon_threadsafe(self._unreachable, error)
        else:
            self._loop.call_soon_threadsafe(self._connect, f"tcp://{address}:{port}", token)

    def _unreachable(self, error: Exception) -> None:
        self._dialling = False
        self._complain(f"cannot find the broker at {self._endpoint} ({error}); still trying")

    def _connect(self, endpoint: str, token: str) -> None:
        self._dialling = False
        self._dialled_at = self._loop.time()
        dealer = sockets.client_socket(self._context, token)
        dealer.reconnect_ivl_max = 0
        dealer.reconnect_ivl = int(_RETRY_SECONDS * 1000)
        dealer.connect_timeout = _CONNECT_MILLISECONDS
        dealer.immediate = True  # What was queued for a broken connection is dropped with it, not delivered late.
        monitor = dealer.get_monitor_socket(sockets.HANDSHAKE_EVENTS, f"inproc://monitor-{os.urandom(8).hex()}")
        self._dealer = sockets.LoopSocket(self._loop, dealer, self._receive)
        self._monitor = sockets.LoopSocket(self._loop, monitor, self._handshake)
        dealer.connect(endpoint)

    def _hang_up(self) -> None:
        self._connected = self.registered = False
        if self._dealer is not None and self._monitor is not None:
            self._dealer.socket.disable_monitor()
            self._monitor.close()
            self._dealer.close()
        self._dealer = self._monitor = None

    def _handshake(self, frames: list[bytes]) -> None:
        outcome = sockets.handshake_outcome(frames)
        if outcome == "accepted" and self._has_moved():  # Another broker has taken the port.
            self._loop.call_soon(self._dial)
        elif outcome == "accepted":
            self._connected = True
            self._refusals = 0
            if not self._session:
                self._begin_session()
            self._dialled_at = self._loop.time()
            self._sequencer.rewind()
            self._flush(even_if_empty=True)
        elif outcome == "failed":
            if not self._probing:
                self._probing = True
                threading.Thread(target=self._probe, name="tagwire-probe", daemon=True).start()
        elif self._connected:
            self._connected = self.registered = False
            self._complain(f"lost the broker at {self._endpoint}; jobs go on, and their output is kept")

    def _probe(self) -> None:
        host, _, port = self._endpoint.removeprefix("tcp://").rpartition(":")
        self._loop.call_soon_threadsafe(self._probed, sockets.is_refusal(host, int(port)))

    def _probed(self, was_refused: bool) -> None:
        self._probing = False
        self._refusals = self._refusals + 1 if was_refused and not self._connected else 0
        if self._refusals >= sockets.REFUSALS_BELIEVED:
            self._token_refused()

    def _token_refused(self) -> None:
        refusal = (
            f"the broker at {self._endpoint} refused the token; `tagwire token` on its machine prints the right one"
        )
        if self._session:  # It was right before, and running jobs should not pay for a broker's mistake.
            self._complain(refusal)
        else:
            self._user.handle(Rejected(refusal))

    def _begin_session(self) -> None:
        """A job's end must not overtake its output, so if any is to follow, the ends are sent behind it."""
        self._session, self._epoch = os.urandom(8).hex(), ""
        self._sequencer = Sequencer()
        self._outbox.rewind()
        register = self._user.registration()
        if self._outbox:
            for job in register.jobs:
                if job.done is not None:
                    self.send(job.done)
            jobs = [msgspec.structs.replace(job, done=None) for job in register.jobs]
            register = msgspec.structs.replace(register, jobs=jobs)
        self._sequencer.queue(encode(register))

    def _receive(self, frames: list[bytes]) -> None:
        try:
            packet = _PACKETS.decode(frames[-1])
        except UNREADABLE:
            self.malformed += 1
            return
        if packet.session != self._session:
            return
        self._last_heard = self._loop.time()
        if refusal := mismatch(packet, self._packet(0, [])) or packet.refusal:
            self._user.handle(Rejected(refusal))
        elif not packet.epoch or self._epoch not in ("", packet.epoch):
            self.registered = False
            if not self._leaving:
                self._begin_session()
        else:
            self._epoch = packet.epoch
            self._take(packet)
        self._loop.call_soon(self.on_heard)
        self._flush_soon(even_if_empty=bool(packet.bodies))

    def _take(self, packet: Packet) -> None:
        bodies = self._sequencer.take(packet, self._last_heard)
        self._outbox.forget_before(packet.kept)
        self.paused = packet.paused
        for body in bodies:
            try:
                message: ToWorker = _MESSAGES.decode(body)
            except UNREADABLE as error:
                self.malformed += 1
                log.warning("dropped an unreadable order from the broker: %s", error)
                continue
            if isinstance(message, Registered) and message.forget:
                log.warning("the broker gave this worker up; ending its ranks of %s", ", ".join(message.forget))
            self._loop.call_soon(self._user.handle, message)
        if not self.registered:
            self.registered = True
            self._complaint = ""
            log.info("connected to the broker at %s; ranks listen on %s", self._endpoint, self._network.host)

    def _flush_soon(self, even_if_empty: bool = False) -> None:
        if even_if_empty or not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self._flush, even_if_empty)

    def _flush(self, even_if_empty: bool) -> None:
        self._flush_is_due = False
        if not self._connected or self._dealer is None:
            return
        for body in self._outbox.take(self._sequencer.acknowledged + len(self._sequencer.backlog)):
            self._sequencer.queue(body)
        if self._goodbye_is_due and not self._outbox:  # The broker hangs up on hearing it.
            self._goodbye_is_due = False
            self._sequencer.queue(encode(Goodbye()))
        self._offer_room()
        for first, bodies in self._sequencer.due(self._loop.time()) or [(0, [])] * even_if_empty:
            self._dealer.send([WORKER_FRAME, *sockets.in_frames(msgspec.msgpack.encode(self._packet(first, bodies)))])

    def _packet(self, first: int, bodies: list[bytes]) -> Packet:
        return Packet(VERSION, self._session, self._epoch, first, bodies, self._sequencer.taken, protocol=PROTOCOL)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning("%s", complaint)
