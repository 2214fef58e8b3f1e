"""A rank's ZeroMQ sockets, and who may connect to them."""

import hashlib
import os
import struct
import sys
import threading

import zmq
from zmq.utils import z85

from tagwire import _tuning as tuning
from tagwire._native import headers, metrics
from tagwire._native.metrics import Metrics
from tagwire._native.wire import ZmqWire
from tagwire._transport.frames import LARGEST_CHUNK
from tagwire_common import zap

_LINGER_MS = 50  # Only the last acknowledgement depends on it, and the broker's word that we left stands in for that.
_STALLED_MS = 5000  # After a partition, a new connection is quicker than TCP's own backoff.
_FURTHER_SOCKETS = 8192
"""For stripes, and for ranks that are spawned later. libzmq cannot raise its limit once it runs."""
_MOST_RANKS_WITH_STRIPES = 32
"""In a larger job the peers already spread the work over the threads, and file descriptors could run out."""
_WATCHED = zmq.EVENT_ACCEPTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED


def derive(secret: bytes, purpose: bytes) -> bytes:
    return hashlib.blake2s(purpose, key=secret).digest()


def incarnation_of(secret: bytes) -> int:
    return int.from_bytes(derive(secret, b"incarnation")[:7], "little")


def io_threads(cores: int, local_ranks: int) -> int:
    """One for each core that is a rank's share of those that no rank runs on."""
    return tuning.IO_THREADS or max(1, min(cores // local_ranks - 1, headers.STRIPES))


def stripes_for(threads: int, peers: int) -> int:
    return threads if peers <= _MOST_RANKS_WITH_STRIPES else 1


def _native_threads() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task"))) - {thread.native_id for thread in threading.enumerate()}


def _key_pair(secret: bytes, role: bytes) -> tuple[bytes, bytes]:
    private: bytes = z85.encode(derive(secret, role))
    return z85.decode(zmq.curve_public(private)), derive(secret, role)


def dealer_options(secret: bytes, encrypt: bool) -> list[tuple[int, bytes]]:
    numbers = {
        zmq.SNDHWM: 0,  # The link's window bounds memory; a high-water mark would only count messages.
        zmq.LINGER: _LINGER_MS,
        zmq.RECONNECT_IVL: 50,
        zmq.RECONNECT_IVL_MAX: 1000,
        zmq.TCP_MAXRT: _STALLED_MS,
        zmq.CONNECT_TIMEOUT: _STALLED_MS,
    }
    options = [(int(option), struct.pack("i", value)) for option, value in numbers.items()]
    options.append((zmq.MAXMSGSIZE, struct.pack("q", 4096)))  # Nothing but the handshake comes this way.
    if not encrypt:
        return [*options, (zmq.PLAIN_USERNAME, b"rank"), (zmq.PLAIN_PASSWORD, derive(secret, b"password"))]
    public, private = _key_pair(secret, b"client")
    server, _ = _key_pair(secret, b"server")
    return [*options, (zmq.CURVE_SERVERKEY, server), (zmq.CURVE_PUBLICKEY, public), (zmq.CURVE_SECRETKEY, private)]


class Sockets:
    """A ROUTER on the listener that the worker bound. Somebody must run `authenticate`, or nobody gets in."""

    def __init__(self, listener: int, peers: int, secret: bytes, encrypt: bool, threads: int, counts: Metrics) -> None:
        self._metrics = counts
        self._in_handshake: set[int] = set()
        self._context = context = zmq.Context(threads)
        context.set(zmq.MAX_SOCKETS, peers + _FURTHER_SOCKETS)
        context.setsockopt(zmq.LINGER, 0)
        context.setsockopt(zmq.RCVHWM, 0)
        before = _native_threads()
        self._zap = zap.handler_socket(context)
        self.threads = sorted(_native_threads() - before)
        """libzmq's own, which start with the first socket."""

        self._router = router = context.socket(zmq.ROUTER)
        router.maxmsgsize = LARGEST_CHUNK + 4096
        zap.require(router)
        router.tcp_keepalive, router.tcp_keepalive_idle = 1, 60  # Frees connections whose other end gave up.
        if encrypt:
            router.curve_server = True
            router.curve_secretkey = _key_pair(secret, b"server")[1]
            self._credentials = [b"CURVE", _key_pair(secret, b"client")[0]]
        else:
            router.plain_server = True
            self._credentials = [b"PLAIN", b"rank", derive(secret, b"password")]
        self._monitor = router.get_monitor_socket(_WATCHED)
        os.set_blocking(listener, False)
        router.setsockopt(zmq.USE_FD, listener)
        router.bind("tcp://127.0.0.1:0")  # With USE_FD the address is ignored.

        self.descriptor: int = router.fileno()
        library = sys.modules[zmq.backend.Socket.__module__].__file__
        assert library is not None
        options = dealer_options(secret, encrypt)
        self.wire = ZmqWire(library, context.underlying, router.underlying, options, threads)

    def authenticate(self) -> None:
        """Answers ZAP requests and counts failed handshakes, until `close`."""
        poller = zmq.Poller()
        poller.register(self._zap, zmq.POLLIN)
        poller.register(self._monitor, zmq.POLLIN)
        try:
            while True:
                for socket, _ in poller.poll():
                    request = socket.recv_multipart()
                    if socket is self._monitor:
                        self._count_refusal(*zap.read_event(request))
                    else:
                        socket.send_multipart(zap.reply(request, self._credentials))
        except zmq.ContextTerminated:
            self._zap.close()
            self._monitor.close()

    def _count_refusal(self, event: int, descriptor: int) -> None:
        """libzmq reports no failed handshake for a stranger who does not speak ZMTP, only the connection's end."""
        if event == zmq.EVENT_ACCEPTED:
            self._in_handshake.add(descriptor)
        elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:  # It does not say whose.
            self._in_handshake.clear()
        elif descriptor in self._in_handshake:
            self._in_handshake.remove(descriptor)
            self._metrics.add(metrics.REFUSED_CONNECTIONS, 1)

    def close(self) -> None:
        self.wire.close()
        self._router.disable_monitor()
        self._router.close()
        self._context.term()
