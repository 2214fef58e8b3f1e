"""One client's connection to the broker, which carries one request at a time."""

import time
from itertools import count

import zmq

from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError, Rejected, Unauthorized, Unreachable
from tagwire_broker.api.protocol import CLIENT_FRAME, ERRORS, OK
from tagwire_common.session.sockets import (
    HANDSHAKE_EVENTS,
    REFUSALS_BELIEVED,
    Context,
    client_socket,
    handshake_outcome,
    in_frames,
    is_refusal,
)


class Connection:
    """A reconnection loses whatever was in flight, so the request is sent again after each."""

    def __init__(self, context: Context, address: Address, token: str) -> None:
        self._address = address
        self._serials = count()
        self._connected = False
        self._socket = client_socket(context, token)
        self._socket.ipv6 = ":" in address.host
        self._events = self._socket.get_monitor_socket(HANDSHAKE_EVENTS)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._events, zmq.POLLIN)
        try:
            self._socket.connect(address.endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise Rejected(f"cannot connect to {address}: {error.strerror}") from None

    def close(self) -> None:
        self._socket.disable_monitor()
        self._events.close(0)
        self._socket.close(0)

    def call(self, request: bytes, timeout: float, wait: float) -> bytes:
        """`wait` is how long the broker may hold the request, on top of `timeout`."""
        serial = str(next(self._serials)).encode()
        started = time.monotonic()
        deadline = started + timeout
        sent, refusals = False, 0
        while True:
            failed = False
            while self._events.poll(0):
                outcome = handshake_outcome(self._events.recv_multipart())
                if self._connected:
                    deadline = min(deadline, time.monotonic() + timeout)
                self._connected, sent = outcome == "accepted", False
                failed |= outcome == "failed"
            if self._connected or failed:  # Failures that have piled up may be from before the broker came.
                refusals = refusals + 1 if not self._connected and is_refusal(*self._address) else 0
            if self._connected and not sent:
                self._socket.send_multipart([CLIENT_FRAME, serial, *in_frames(request)])
                deadline, sent = min(time.monotonic(), started + timeout + wait) + timeout + wait, True
            while self._socket.poll(0):
                match self._socket.recv_multipart():
                    case [answered, kind, body] if answered == serial:
                        if kind != OK:
                            raise ERRORS.get(kind, BrokerError)(body.decode(errors="replace"))
                        return body
            remaining = deadline - time.monotonic()
            if remaining <= 0 or refusals >= REFUSALS_BELIEVED:
                raise self._failure(refusals, timeout)
            self._poller.poll(int(remaining * 1000) + 1)

    def _failure(self, refusals: int, timeout: float) -> BrokerError:
        if refusals:
            return Unauthorized(
                f"the broker at {self._address} refused the token; "
                "set TAGWIRE_TOKEN to what `tagwire token` prints beside the broker"
            )
        if self._connected:
            return Unreachable(f"the broker at {self._address} did not answer within {timeout:g} s")
        return Unreachable(no_broker(self._address))


def no_broker(address: Address) -> str:
    return (
        f"no broker answers at {address}; start one with `tagwire up` or `tagwire broker`, "
        "or set TAGWIRE_BROKER to a running broker's HOST:PORT"
    )
