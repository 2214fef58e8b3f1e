"""The worker's end of the Unix sockets on which processes join a job."""

import errno
import os
import socket
import struct
from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from tagwire_common.protocol import control
from tagwire_common.protocol.control import Attached, FromRank, Hello, RankConfig, ToRank
from tagwire_common.protocol.messages import UNREADABLE
from tagwire_common.system.containment import contained
from tagwire_common.system.loop import Loop

_DECODER = msgspec.msgpack.Decoder(FromRank)
_DISPENSABLE = ("Report", "Trace", "Observed")
_CREDENTIALS = struct.Struct("iII")
_LONGEST_HELLO = 4096


class Connection:
    """Sends never block, so a rank that is stopped cannot stall its worker."""

    def __init__(self, loop: Loop, connection: socket.socket, on_malformed: Callable[[], None]) -> None:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        self.pid: int = _CREDENTIALS.unpack(credentials)[0]
        self.on_message: Callable[[FromRank], None] = lambda _: None
        self.on_close: Callable[[], None] = lambda: None
        self._loop = loop
        self._socket = connection
        self._on_malformed = on_malformed
        self._longest = _LONGEST_HELLO
        self._incoming = bytearray()
        self._outgoing: deque[tuple[bytes, list[int]]] = deque()
        connection.setblocking(False)
        loop.add_reader(connection.fileno(), self._read)

    @property
    def closed(self) -> bool:
        return self._socket.fileno() < 0

    def admit(self, answer: RankConfig | Attached, descriptors: Sequence[int]) -> None:
        self._longest = control.MAX_MESSAGE_BYTES
        self.send(answer, descriptors)

    def send(self, message: ToRank, descriptors: Sequence[int] = ()) -> None:
        """The caller may close the descriptors at once."""
        if self.closed:
            return
        pieces = [(control.frame(message), ()), *((b"\0", batch) for batch in control.batches(descriptors))]
        for data, batch in pieces:
            sent = 0 if self._outgoing else self._send_some(data, batch)
            if sent < len(data):
                self._outgoing.append((data[sent:], [os.dup(each) for each in batch]))
        self._write()

    def pause(self) -> None:
        self._loop.remove_reader(self._socket.fileno())

    def resume(self) -> None:
        if not self.closed:
            self._loop.add_reader(self._socket.fileno(), self._read)

    def drain(self) -> None:
        while not self.closed and self._read():
            pass

    def close(self) -> None:
        if not self.closed:
            self._loop.remove_reader(self._socket.fileno())
            self._loop.remove_writer(self._socket.fileno())
            self._socket.close()
            while self._outgoing:
                self._drop_oldest()
            self.on_close()

    def _write(self) -> None:
        while self._outgoing:
            data, batch = self._outgoing[0]
            if (sent := self._send_some(data, batch)) < len(data):
                self._outgoing[0] = data[sent:], batch
                self._loop.add_writer(self._socket.fileno(), self._write)
                return
            self._drop_oldest()
        if not self.closed:
            self._loop.remove_writer(self._socket.fileno())

    def _send_some(self, data: bytes, descriptors: Sequence[int]) -> int:
        try:
            return socket.send_fds(self._socket, [data], descriptors) if descriptors else self._socket.send(data)
        except BlockingIOError:
            return 0
        except ConnectionError:  # It has died, as its fork server will report.
            return len(data)
        except OSError as error:
            if error.errno != errno.ETOOMANYREFS:  # Other ranks have yet to take theirs.
                raise
            return 0

    def _drop_oldest(self) -> None:
        for descriptor in self._outgoing.popleft()[1]:
            os.close(descriptor)

    def _read(self) -> bool:
        try:
            data = self._socket.recv(256 << 10)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            self.close()
        self._incoming += data
        while not self.closed and (body := self._next_body()) is not None:
            try:
                message: FromRank = _DECODER.decode(body)
            except UNREADABLE:
                if _is_dispensable(body):
                    with contained("read a rank's report or trace"):
                        raise
                else:
                    self._on_malformed()
                    self.close()
            else:
                self.on_message(message)
        return True

    def _next_body(self) -> bytearray | None:
        header = control.LENGTH.size
        if len(self._incoming) < header:
            return None
        end = header + control.LENGTH.unpack_from(self._incoming)[0]
        if end - header > self._longest:
            self._on_malformed()
            self.close()
        if self.closed or len(self._incoming) < end:
            return None
        body = self._incoming[header:end]
        del self._incoming[:end]
        return body


class _Tagged(msgspec.Struct):
    type: str


def _is_dispensable(body: bytearray) -> bool:
    """A rank ends when its connection does, and that is too high a price for a report or a part of a trace."""
    try:
        return msgspec.msgpack.decode(body, type=_Tagged).type in _DISPENSABLE
    except UNREADABLE:
        return False


class RankListener:
    """Listens for the processes of one job, and hands on those that say `Hello`."""

    def __init__(
        self,
        loop: Loop,
        capacity: int,
        on_hello: Callable[[Connection, Hello], None],
        on_refused: Callable[[], None],
        on_error: Callable[[OSError], None],
    ) -> None:
        """When more than `capacity` connections have yet to say it, the oldest is dropped."""
        self.name = f"tagwire-{os.urandom(8).hex()}"
        self._loop = loop
        self._capacity = capacity
        self._on_hello = on_hello
        self._on_refused = on_refused
        self._on_error = on_error
        self._silent: dict[Connection, None] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("\0" + self.name)
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        loop.add_reader(self._listener.fileno(), self._accept)

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        for connection in list(self._silent):
            connection.close()

    def _accept(self) -> None:
        try:
            accepted, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            self._loop.remove_reader(self._listener.fileno())
            self._on_error(error)
            return
        if len(self._silent) >= self._capacity:
            self._on_refused()
            next(iter(self._silent)).close()
        connection = Connection(self._loop, accepted, self._on_refused)
        self._silent[connection] = None
        connection.on_close = lambda: self._silent.pop(connection, None)
        connection.on_message = lambda message: self._greeted(connection, message)

    def _greeted(self, connection: Connection, message: FromRank) -> None:
        del self._silent[connection]
        if isinstance(message, Hello):
            self._on_hello(connection, message)
        else:
            self._on_refused()
            connection.close()
