"""A process's connection to its worker."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from tagwire._native.stream import FrameWriter
from tagwire._rank import reports, stacks
from tagwire_common.errors import Error
from tagwire_common.protocol import control

Defer = Callable[[Callable[[], None]], None]

_decode = msgspec.msgpack.Decoder(control.ToRank).decode
_decode_as_worker = msgspec.msgpack.Decoder(control.FromRank).decode


class News(NamedTuple):
    message: control.ToRank
    descriptors: Sequence[int] = ()


class WorkerConnection:
    def __init__(self, connection: socket.socket, stack_pipe: int, defer: Defer) -> None:
        self._connection = connection
        self.defer = defer
        """For whatever is slow or waits for the worker, which the thread that listens must never do."""
        self._writer = FrameWriter(connection.fileno(), defer)
        stacks.publish_frame_layout(stack_pipe)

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

    def listen(self) -> News | None:
        """The worker's next message, or None once it is gone."""
        if (message := receive(self._connection)) is None:
            return None
        return News(message, _receive_descriptors(self._connection, control.descriptors_after(message)))

    def hang_up(self) -> None:
        """Wakes the thread that listens, which then closes the connection."""
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._writer.close()
        self._connection.close()


class Membership(WorkerConnection):
    """The connection of the process that is the rank."""

    def __init__(self, connection: socket.socket, config: control.RankConfig, defer: Defer) -> None:
        self.config = config
        self.memory, pipe, *self.eventfds = _receive_descriptors(connection, 2 + len(config.local_ranks))
        super().__init__(connection, pipe, defer)
        self.first_news: list[News] = []
        """It is heard before the engine runs, since a rank drops the frames of those that it does not know."""
        while news := self.listen():
            self.first_news.append(news)
            if isinstance(news.message, control.Roster):
                break


def attach(ticket: str, executor: Callable[[], Defer]) -> WorkerConnection | None:
    """Opens a provisional connection. None if this is not the process that the worker started."""
    connection, answer = _greet(ticket, provisional=True)
    if not isinstance(answer, control.Attached):
        return None
    return WorkerConnection(connection, _receive_descriptors(connection, 1)[0], executor())


def claim(ticket: str, executor: Callable[[], Defer]) -> Membership | None:
    """Asks the worker for the rank. None if this process is not the one."""
    connection, answer = _greet(ticket, provisional=False)
    return Membership(connection, answer, executor()) if isinstance(answer, control.RankConfig) else None


def connect_debugger(ticket: str) -> socket.socket | None:
    """None if the worker will not have this thread stop."""
    connection, answer = _greet(ticket, provisional=False, debugger=True)
    return connection if isinstance(answer, control.Attached) else None


def _greet(ticket: str, provisional: bool, debugger: bool = False) -> tuple[socket.socket, control.ToRank]:
    """The socket is closed if the answer is a refusal."""
    name, _, key = ticket.rpartition(":")
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)
    try:
        connection.connect("\0" + name)
        connection.sendall(control.frame(control.Hello(key, control.BUILD, provisional, debugger)))
        answer = receive(connection) or control.Refused()
    except ConnectionError:  # The variable was inherited from a job that is over.
        answer = control.Refused()
    if isinstance(answer, control.Refused):
        connection.close()
        if answer.error:
            raise Error(answer.error)
        if answer.warning:
            print(f"tagwire: {answer.warning}\n", end="", file=sys.stderr)
    return connection, answer


def _receive_descriptors(connection: socket.socket, count: int) -> list[int]:
    numbers: list[int] = []
    while len(numbers) < count:
        data, batch, flags, _ = socket.recv_fds(connection, 1, count - len(numbers))
        if not data or flags & socket.MSG_CTRUNC:
            raise Error(f"could not take {count} file descriptors from the worker; see ulimit -n")
        numbers += batch
    for number in numbers:
        os.set_inheritable(number, False)
    return numbers


def _checked(frame: bytes) -> bytes:
    """Raises for a message that the worker would refuse, as that can end the connection and with it the rank."""
    body = memoryview(frame)[control.LENGTH.size :]
    if len(body) > control.MAX_MESSAGE_BYTES:
        raise ValueError(f"a message of {len(body)} bytes is too long for the worker")
    _decode_as_worker(body)  # Encoding does not check the types of fields.
    return frame


def receive(connection: socket.socket) -> control.ToRank | None:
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
