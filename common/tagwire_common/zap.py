"""Decides who may connect to a ZeroMQ socket, for brokers and ranks alike. ZAP is ZeroMQ's RFC 27."""

import hmac
import struct
from collections.abc import Sequence

import zmq

_DOMAIN = b"tagwire"


def handler_socket(context: zmq.Context[zmq.Socket[bytes]]) -> zmq.Socket[bytes]:
    """libzmq sends it a request for each handshake in the context, and admits nobody until it has a `reply`."""
    socket = context.socket(zmq.REP)
    socket.linger = 0
    socket.bind("inproc://zeromq.zap.01")
    return socket


def require(socket: zmq.Socket[bytes]) -> None:
    """Without this, a server whose context had no handler would admit everyone."""
    socket.zap_domain = _DOMAIN
    socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)


def reply(request: Sequence[bytes], credentials: Sequence[bytes]) -> list[bytes]:
    """Admits only `credentials`: the mechanism's name, and then a public key or a user name and password."""
    version, number, _domain, _address, _identity, *offered = request
    admitted = hmac.compare_digest(b"\0".join(offered), b"\0".join(credentials))
    return [version, number, b"200" if admitted else b"400", b"", b"", b""]


def read_event(frames: Sequence[bytes]) -> tuple[int, int]:
    """A socket monitor's event and its value. pyzmq's own reader imports asyncio, which takes 23 ms."""
    event, value = struct.unpack("=Hi", frames[0])
    return event, value
