"""Makes requests of one broker, from any number of threads, over a pool of connections."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec
import zmq

from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError, Rejected, Unauthorized, Unreachable
from tagwire_broker.client.connection import Connection
from tagwire_common.protocol.files import Request
from tagwire_common.session.sockets import Context

TRANSFER_SECONDS = 30.0
"""For a mebibyte over a slow link."""

_IDLE_CONNECTIONS = 8

_T = TypeVar("_T")


class Calls:
    def __init__(
        self,
        address: Address,
        token: str,
        timeout: float = 4.0,
        patience: float = 0.0,
        on_outage: Callable[[], object] | None = None,
    ) -> None:
        self._address = address
        self._token = token
        self._timeout = timeout
        self._patience = patience
        self._on_outage = on_outage
        self._context: Context = zmq.Context()
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._busy = 0
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._tidy()

    def close_idle(self) -> None:
        with self._lock:
            self._close_idle()

    def transfer(self, request: Request, shape: type[_T], /) -> _T:
        """For a step of a long transfer, which rides out an outage."""
        return self(request, shape, patient=True)

    def __call__(
        self,
        request: Request,
        shape: type[_T],
        wait: float = TRANSFER_SECONDS,
        *,
        patient: bool = False,
        deadline: float = float("inf"),
    ) -> _T:
        """`wait` is how long the broker may take over it."""
        try:
            body = msgspec.msgpack.encode(request)
        except UnicodeEncodeError as error:
            raise Rejected(f"a name, argument or variable is not valid UTF-8: {error.reason}") from None
        except OverflowError:
            raise Rejected("a number in the request is out of range") from None
        absent_since = None
        while True:
            try:
                return msgspec.msgpack.decode(self._exchange(body, wait), type=shape)
            except msgspec.DecodeError as error:
                raise BrokerError(f"cannot read the broker's reply; is it a newer tagwire? ({error})") from None
            except (Unreachable, Unauthorized):  # A broker that came back with the wrong token may yet be put right.
                now = time.monotonic()
                if not patient or now >= min(deadline, (absent_since or now) + self._patience):
                    raise
                if absent_since is None and self._on_outage:
                    self._on_outage()
                absent_since = absent_since or now

    def _exchange(self, request: bytes, wait: float) -> bytes:
        with self._lock:
            if self._closed:
                raise ValueError("the client is closed")
            connection = self._idle.pop() if self._idle else Connection(self._context, self._address, self._token)
            self._busy += 1
        reusable = False
        try:
            reply = connection.call(request, self._timeout, wait)
            reusable = True
        finally:
            with self._lock:
                self._busy -= 1
                if reusable and len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()
                self._tidy()
        return reply

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _tidy(self) -> None:
        if self._closed:
            self._close_idle()
            if not self._busy:
                self._context.term()
