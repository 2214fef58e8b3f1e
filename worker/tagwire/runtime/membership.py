"""A rank's connection to its worker."""

import os
import socket
from collections.abc import Callable

import msgspec

from tagwire._native.stream import FrameWriter
from tagwire._version import VERSION
from tagwire.errors import Error
from tagwire.runtime import control, reports, stacks, threads

_decode = msgspec.msgpack.Decoder(control.ToRank).decode
_decode_as_worker = msgspec.msgpack.Decoder(control.FromRank).decode


class Membership:
    def __init__(self, connection: socket.socket, welcome: control.Welcome) -> None:
        self._connection = connection
        self.welcome = welcome
        memory, pipe, *rest = self._receive_descriptors(2 + len(welcome.local_ranks) + bool(welcome.endpoints))
        places = len(welcome.local_ranks)
        self.descriptors = control.Descriptors(memory, pipe, rest[:places], rest[-1] if welcome.endpoints else None)
        stacks.publish_frame_layout(pipe)
        self.defer = threads.start_executor()
        """For whatever is slow or waits for the worker, which the thread that listens must never do."""
        self._writer = FrameWriter(connection.fileno(), self.defer)

    def tell(self, message: control.FromRank) -> None:
        """Waits for as long as the worker has no room. If the worker has gone, the listening thread ends the rank."""
        self._writer.write(_checked(control.frame(message)))

    def report(self, build: Callable[[], control.FromRank], otherwise: control.FromRank | None = None) -> None:
        """Tells the worker something that the job can do without, or `otherwise` if that fails."""

        def send() -> bool:
            # The message is freed before its check builds a copy, or the two could start a garbage collection here.
            self._writer.write(_checked(control.frame(build())))
            return True

        if not reports.attempt(send) and otherwise is not None:
            reports.attempt(lambda: self.tell(otherwise))

    def listen(self) -> control.ToRank | None:
        """The worker's next message, or None once it is gone."""
        return _receive(self._connection)

    def disown(self) -> None:
        """In a forked child, which must not keep the worker from noticing the rank's end."""
        self._writer.close()
        self._connection.close()

    def _receive_descriptors(self, count: int) -> list[int]:
        numbers: list[int] = []
        while len(numbers) < count:
            data, batch, flags, _ = socket.recv_fds(self._connection, 1, count - len(numbers))
            if not data or flags & socket.MSG_CTRUNC:
                raise Error(f"could not take {count} file descriptors from the worker; see ulimit -n")
            numbers += batch
        for number in numbers:
            os.set_inheritable(number, False)
        return numbers


def claim(ticket: str) -> Membership | None:
    """Asks the worker for the rank. None if this process is not the one."""
    name, _, key = ticket.rpartition(":")
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)
    try:
        connection.connect("\0" + name)
        connection.sendall(control.frame(control.Hello(key, VERSION)))
        answer = _receive(connection)
    except ConnectionError:  # The variable was inherited from a job that is over.
        answer = None
    if isinstance(answer, control.Welcome):
        return Membership(connection, answer)
    connection.close()
    if isinstance(answer, control.Refused) and answer.error:
        raise Error(answer.error)
    return None


def _checked(frame: bytes) -> bytes:
    """Raises for a message that the worker would refuse, as that can end the connection and with it the rank."""
    body = memoryview(frame)[control.LENGTH.size :]
    if len(body) > control.MAX_MESSAGE_BYTES:
        raise ValueError(f"a message of {len(body)} bytes is too long for the worker")
    _decode_as_worker(body)  # Encoding does not check the types of fields.
    return frame


def _receive(connection: socket.socket) -> control.ToRank | None:
    prefix = _receive_exactly(connection, control.LENGTH.size)
    body = prefix and _receive_exactly(connection, control.LENGTH.unpack(prefix)[0])
    message: control.ToRank | None = _decode(body) if body else None
    return message


def _receive_exactly(connection: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        try:
            more = connection.recv(count - len(data))
        except ConnectionError:
            more = b""
        if not more:
            return b""
        data += more
    return data
