"""Keeps the jobs that a client is reading from being pruned."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import zmq

from tagwire_broker.api import protocol
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError
from tagwire_broker.client.connection import Connection
from tagwire_common.session.sockets import Context

_RENEWAL_SECONDS = 1.0
_CALL_SECONDS = 4.0
_HANDSHAKE_SECONDS = 0.5


class _Hold(NamedTuple):
    jobs: tuple[str, ...]
    placed: threading.Event
    released: threading.Event

    def release(self) -> None:
        """If the process exited in mid-handshake, the broker would count a refused connection."""
        self.released.set()
        self.placed.wait(_HANDSHAKE_SECONDS)


class Holds:
    """Each hold has a connection, and a thread that renews it with a restarted broker while its reader is blocked."""

    def __init__(self, address: Address, token: str) -> None:
        self._address = address
        self._token = token
        self._lock = threading.RLock()  # A collection may finalise an abandoned reader at any point.
        self._readers: Counter[tuple[str, ...]] = Counter()
        self._holds: dict[tuple[str, ...], _Hold] = {}

    @contextlib.contextmanager
    def holding(self, jobs: tuple[str, ...]) -> Iterator[None]:
        with self._lock:
            self._readers[jobs] += 1
            if jobs not in self._holds:
                hold = self._holds[jobs] = _Hold(jobs, threading.Event(), threading.Event())
                threading.Thread(target=self._renew, args=hold, name="tagwire-hold", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._readers[jobs] -= 1
                if not self._readers[jobs]:
                    del self._readers[jobs]
                    self._holds.pop(jobs).release()

    def close(self) -> None:
        with self._lock:
            for hold in list(self._holds.values()):
                hold.release()

    def _renew(self, jobs: tuple[str, ...], placed: threading.Event, released: threading.Event) -> None:
        request = msgspec.msgpack.encode(protocol.Hold(list(jobs)))
        context: Context = zmq.Context()  # Its own, so that closing the client need not wait for a call here.
        with context, contextlib.closing(Connection(context, self._address, self._token)) as connection:
            while True:
                with contextlib.suppress(BrokerError):  # The reader's own calls say what is wrong.
                    connection.call(request, _CALL_SECONDS, 0.0)
                placed.set()
                if released.wait(_RENEWAL_SECONDS):
                    return
