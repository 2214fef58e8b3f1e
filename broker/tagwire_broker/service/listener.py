"""The broker's one port, which workers and clients share."""

import contextlib
import errno
import logging
import math
import os
import socket
import struct
from collections.abc import Callable

import zmq

from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError
from tagwire_broker.service.counters import Counters
from tagwire_common.session.sockets import Context, LoopSocket, Socket, admit_token_holders, server_socket
from tagwire_common.system.loop import Loop
from tagwire_common.zap import read_event

log = logging.getLogger("tagwire.broker")

_EVENTS = zmq.EVENT_ACCEPTED | zmq.EVENT_ACCEPT_FAILED | zmq.EVENT_DISCONNECTED
_QUIET_SECONDS = 60.0
_BACKLOG = 1024
_TCP_INFO = struct.Struct("=B55xI")  # tcpi_state and tcpi_last_ack_recv
_ESTABLISHED = 1
_MOST_PROBES = 127


class Listener:
    """A connection that ends before it has delivered a message counts as refused.

    libzmq's events for failed handshakes would leave out those that it drops for a frame that is too long.
    """

    def __init__(
        self, loop: Loop, address: Address, token: str, counters: Counters, receive: Callable[[list[bytes]], object]
    ) -> None:
        self._loop = loop
        self._counters = counters
        self._heard_on: dict[int, bytes] = {}
        self._descriptors: dict[bytes, int] = {}
        self._closed: set[int] = set()
        self._warned_at: dict[str, float] = {}
        with contextlib.ExitStack() as resources:
            try:
                context: Context = zmq.Context()
                resources.callback(context.destroy, 0)
                resources.callback(admit_token_holders(loop, context, token).close)
                router = server_socket(context, token)
                events = router.get_monitor_socket(_EVENTS)
                resources.callback(LoopSocket(loop, events, self._note).close)
                router.backlog = _BACKLOG
                router.ipv6 = ":" in address.host
                host = address.host if router.ipv6 else socket.gethostbyname(address.host)
                router.bind(Address(host, address.port).endpoint)
            except (zmq.ZMQError, OSError) as error:
                raise BrokerError(f"the broker cannot listen on {address}: {_explain(error)}") from None
            self.address = Address(address.host, int(router.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2]))
            self._router = LoopSocket(loop, router, receive, self._next_message)
            self._resources = resources.pop_all()

    def send(self, frames: list[bytes]) -> None:
        self._router.send(frames)

    def is_connected(self, route: bytes) -> bool:
        return route in self._descriptors and self._descriptors[route] not in self._closed

    def unanswered_seconds(self, route: bytes) -> float:
        """The time since the peer's kernel last acknowledged anything. From now on, ours asks it every second."""
        with contextlib.suppress(KeyError, OSError):
            descriptor = os.dup(self._descriptors[route])
            with contextlib.ExitStack() as cleanup:
                cleanup.callback(os.close, descriptor)
                connection = socket.socket(fileno=descriptor)
                cleanup.callback(connection.detach)
                if connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) != 1:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, _MOST_PROBES)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 1)
                info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            state, milliseconds = _TCP_INFO.unpack(info)
            if state == _ESTABLISHED:
                return float(milliseconds) / 1000
        return math.inf

    def close(self) -> None:
        if not self._router.socket.closed:
            self._router.socket.disable_monitor()
        self._router.close()
        self._resources.close()

    def _next_message(self, router: Socket) -> list[bytes]:
        route, *rest = router.recv_multipart(zmq.DONTWAIT, copy=False)
        descriptor = int(route.get(zmq.SRCFD))
        if self._heard_on.get(descriptor) != route.bytes:
            self._forget(descriptor)
            self._heard_on[descriptor], self._descriptors[route.bytes] = route.bytes, descriptor
        return [route.bytes, *(frame.bytes for frame in rest)]

    def _note(self, frames: list[bytes]) -> None:
        event, value = read_event(frames)
        if event == zmq.EVENT_ACCEPT_FAILED:
            if value in (errno.EMFILE, errno.ENFILE):
                self._warn("cannot accept connections: too many open files; raise the limit with `ulimit -n`")
        elif event == zmq.EVENT_ACCEPTED:
            self._forget(value)
            self._closed.discard(value)
        else:
            self._closed.add(value)
            if value not in self._heard_on:
                self._counters.refused_connections += 1
                self._warn("refused a connection that does not have the cluster's token")

    def _forget(self, descriptor: int) -> None:
        self._descriptors.pop(self._heard_on.pop(descriptor, b""), None)

    def _warn(self, text: str) -> None:
        if self._loop.time() - self._warned_at.get(text, -math.inf) > _QUIET_SECONDS:
            self._warned_at[text] = self._loop.time()
            log.warning("%s", text)


def _explain(error: zmq.ZMQError | OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use; stop what is using it, or choose another"
    if error.errno == errno.EMFILE:
        return "too many open files; raise the limit with `ulimit -n`"
    if error.errno in (errno.EADDRNOTAVAIL, errno.ENODEV):
        return "that is not an address of this machine"
    return str(error.strerror)
