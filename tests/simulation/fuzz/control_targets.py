"""Feeds the broker and the worker whatever a client, a worker or a rank could send them."""

import contextlib
import logging
import socket
from functools import partial
from types import SimpleNamespace

import msgspec
from msgspec.inspect import type_info

from simulation.fuzz.choices import Choices
from tagwire_broker.api import protocol
from tagwire_broker.api.models import JobSpec
from tagwire_broker.core.broker import Broker
from tagwire_broker.core.settings import Settings
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.dispatcher import Caller, Dispatcher
from tagwire_broker.service.handlers import Handlers
from tagwire_broker.service.readers import Readers
from tagwire_broker.service.recorder import Recorder
from tagwire_broker.service.worker_sessions import WorkerSessions
from tagwire_broker.store.store import Store
from tagwire_common.protocol import control, messages
from tagwire_common.session.sequence import Packet
from tagwire_common.system.loop import Loop
from tagwire_common.version import VERSION
from tagwire_worker.ranks.connection import Connection

_REQUEST, _FROM_WORKER, _PACKET, _FROM_RANK = map(
    type_info, (protocol.Request, messages.FromWorker, Packet, control.FromRank)
)
_encode = msgspec.msgpack.encode
_packet = partial(Packet, VERSION, protocol=messages.PROTOCOL)


def _raise(error):
    raise error


@contextlib.contextmanager
def _loop():
    """The daemons log an unexpected exception and go on. Here it is a finding."""

    def reraise(record):
        if record.exc_info:
            raise record.exc_info[1]

    log = logging.getLogger("tagwire.broker")
    log.addFilter(reraise)
    try:
        with contextlib.closing(Loop(on_error=_raise)) as loop:
            yield loop
    finally:
        log.removeFilter(reraise)


def requests(data):
    """Every request is answered or refused by name, and the store can still be written."""
    with _loop() as loop, contextlib.closing(Store(None, Settings())) as store:
        tally, replies = Counters(0.0), []
        recorder = Recorder(store, tally, lambda: None, store.commit)
        desk = Handlers(
            Broker(loop, None, recorder),
            store,
            recorder,
            tally,
            Readers(loop.time, lambda connection: True),
            Settings(),
        )
        reception = Dispatcher(loop, desk, tally, replies.append)
        list(desk.answer(protocol.Submit("first", JobSpec(ranks=2, command=["a.py"])), replies.append, b""))
        choices = Choices(data, [replies.pop().id])
        while choices:
            reception.take(Caller(b"connection", b"1"), choices.encoded(_REQUEST))
            store.commit()
        assert all(outcome == protocol.OK or outcome in protocol.ERRORS for _, _, outcome, *_ in replies)
        assert tally.refused_messages <= len(replies)


def link(data):
    """The broker's end of a worker's link hands on only well-typed messages, and a session's first registers."""
    choices, sessions, answers = Choices(data, [VERSION]), set(), []

    def deliver(session, message):
        assert session in sessions or isinstance(message, messages.Register)
        sessions.add(session)
        session.send(messages.Registered())

    with _loop() as loop:
        hub = WorkerSessions(loop, SimpleNamespace(send=answers.append), deliver)
        register = messages.Register(worker="w", name="w", version=VERSION, slots=1, host="h")
        hub.feed(b"connection", _encode(_packet("a", bodies=[_encode(register)])))
        while choices:
            if choices.below(2):
                frame = choices.encoded(_PACKET)
            else:
                bodies = [choices.encoded(_FROM_WORKER) for _ in range(choices.below(3))]
                frame = _encode(_packet(choices.pick("ab"), "", choices.number(), bodies, choices.number()))
            hub.feed(choices.pick([b"connection", b"another"]), frame)
            loop.run_once(0)
        assert sessions


def rank(data):
    """A worker reads the same messages from a rank however the stream is cut, and hangs up at the first bad one."""
    choices, stream = Choices(data), b""
    piece = 1 + choices.below(256)
    while choices and len(stream) < 1 << 14:
        body = choices.encoded(_FROM_RANK)
        stream += control.LENGTH.pack(choices.number() % (1 << 32) if choices.below(16) == 15 else len(body)) + body
    assert _read_in_pieces(stream, piece) == _read_in_pieces(stream, len(stream) + 1)


def _read_in_pieces(stream, piece):
    heard = []
    ours, theirs = socket.socketpair()
    with _loop() as loop, ours, theirs:
        connection = Connection(loop, theirs, lambda: heard.append("malformed"))
        connection.on_message = lambda message: heard.append(_encode(message))
        for start in range(0, len(stream), piece):
            if not connection.closed:
                ours.sendall(stream[start : start + piece])
                connection.drain()
        assert connection.closed == ("malformed" in heard)
    return heard
