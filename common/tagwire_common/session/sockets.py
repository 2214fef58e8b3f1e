"""ZeroMQ control sockets: their keys, which all come from the cluster's token, and their place in the loop."""

import hashlib
import hmac
import socket as tcp
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import zmq
from zmq.utils import z85

from tagwire_common import zap
from tagwire_common.session.sequence import MAX_PACKET_BYTES

if TYPE_CHECKING:  # Clients import this module on systems that have no epoll.
    from tagwire_common.system.loop import Loop

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]
Handshake = Literal["accepted", "failed", "closed"]

HANDSHAKE_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_DISCONNECTED
)
"""For `Socket.get_monitor_socket`, whose messages `handshake_outcome` reads."""

FRAME_BYTES = 64 << 10
"""The longest frame that the broker takes. libzmq would hold one for each stranger who has yet to be refused."""

REFUSALS_BELIEVED = 3
"""A broker that dies during a handshake, or a connection that is reset in one, looks like a refusal too."""

_GREETING_SECONDS = 1.0
_CURVE_OVERHEAD = 64
_HANDSHAKE_MILLISECONDS = 10_000
_MESSAGES_AT_ONCE = 64


def in_frames(body: bytes) -> list[bytes]:
    return [body[start : start + FRAME_BYTES] for start in range(0, len(body) or 1, FRAME_BYTES)]


def _key_pair(token: str, role: bytes) -> tuple[bytes, bytes]:
    secret: bytes = z85.encode(hmac.digest(token.encode(), b"tagwire control " + role, hashlib.sha256))
    return zmq.curve_public(secret), secret


def _control_socket(context: Context, kind: int) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 60
    return socket


def client_socket(context: Context, token: str) -> Socket:
    """A DEALER, not yet connected."""
    socket = _control_socket(context, zmq.DEALER)
    socket.curve_serverkey = _key_pair(token, b"server")[0]
    socket.curve_publickey, socket.curve_secretkey = _key_pair(token, b"client")
    socket.reconnect_ivl_max = 1000
    socket.maxmsgsize = MAX_PACKET_BYTES
    return socket


def server_socket(context: Context, token: str) -> Socket:
    """A ROUTER, not yet bound. It admits nobody before `admit_token_holders` is called."""
    socket = _control_socket(context, zmq.ROUTER)
    socket.maxmsgsize = FRAME_BYTES + _CURVE_OVERHEAD
    socket.handshake_ivl = _HANDSHAKE_MILLISECONDS
    socket.curve_server = True
    socket.curve_secretkey = _key_pair(token, b"server")[1]
    zap.require(socket)
    return socket


def handshake_outcome(frames: list[bytes]) -> Handshake:
    event, _ = zap.read_event(frames)
    if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
        return "accepted"
    return "closed" if event == zmq.EVENT_DISCONNECTED else "failed"


def is_refusal(host: str, port: int) -> bool:
    """Whether a handshake that has just failed was refused. This blocks for up to a second or two.

    A broker cannot read the hello of a client with another token, so it just hangs up. So does an ssh tunnel or a proxy
    with no broker behind it. Only the broker sends the first byte of ZeroMQ's greeting before it does.
    """
    try:
        with tcp.create_connection((host, port), _GREETING_SECONDS) as connection:
            return connection.recv(1) == b"\xff"
    except OSError:
        return False


def _next_message(socket: Socket) -> list[bytes]:
    return socket.recv_multipart(zmq.DONTWAIT)


class LoopSocket:
    """A socket in a loop. Send through this: ZeroMQ's descriptor is edge-triggered, and a send can swallow an edge."""

    def __init__(
        self,
        loop: "Loop",
        socket: Socket,
        receive: Callable[[list[bytes]], object],
        next_message: Callable[[Socket], list[bytes]] = _next_message,
    ) -> None:
        self.socket = socket
        self._next_message = next_message
        self._loop = loop
        self._receive = receive
        self._descriptor = socket.fileno()
        self._read_is_due = False
        loop.add_reader(self._descriptor, self._read_soon)
        self._read_soon()

    def send(self, frames: list[bytes]) -> bool:
        """False if the message was dropped because it could not be queued."""
        if self.socket.closed:
            return False
        self._read_soon()
        try:
            self.socket.send_multipart(frames, zmq.DONTWAIT)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
                raise
            return False
        return True

    def close(self) -> None:
        if not self.socket.closed:
            self._loop.remove_reader(self._descriptor)
            self.socket.close()

    def _read_soon(self) -> None:
        if not self._read_is_due:
            self._read_is_due = True
            self._loop.call_soon(self._read)

    def _read(self) -> None:
        self._read_is_due = False
        for _ in range(_MESSAGES_AT_ONCE):
            if self.socket.closed:
                return
            try:
                frames = self._next_message(self.socket)
            except zmq.Again:
                return
            self._read_soon()  # First, so that neither an exception nor the bound above strands a message.
            self._receive(frames)


def admit_token_holders(loop: "Loop", context: Context, token: str) -> LoopSocket:
    """Until the result is closed, the context's servers admit the clients whose key comes from the token."""
    credentials = [b"CURVE", z85.decode(_key_pair(token, b"client")[0])]
    handler: LoopSocket = LoopSocket(
        loop, zap.handler_socket(context), lambda request: handler.send(zap.reply(request, credentials))
    )
    return handler
