"""Buffered sends. The library copies each message and finds the room itself, whatever buffer is attached."""

from collections import deque
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from tagwire._engine.operation import Operation
from tagwire._progress import waiting
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _constants as c
from tagwire.mpi._comm import transfers
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._comm.state import CommState, Schedule
from tagwire.mpi._data.memory import BUFFER_AUTOMATIC, BufferAutomaticType, bytes_of
from tagwire.mpi._errors import error
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.request import Request

__all__ = ["Attach_buffer", "Detach_buffer", "Flush_buffer", "Iflush_buffer"]


class Outbox:
    """The buffered sends under way, which flushing and detaching wait for."""

    def __init__(self) -> None:
        self.attached: Any = None
        self._sends: deque[Operation] = deque()
        self._lock = Lock()

    def add(self, operation: Operation) -> None:
        with self._lock:
            while self._sends and self._sends[0].done:
                self._sends.popleft()
            self._sends.append(operation)

    def _pending(self) -> list[Operation]:
        return [send for send in list(self._sends) if not send.done]

    def attach(self, buf: Any) -> None:
        if self.attached is not None:
            raise error(c.ERR_BUFFER, "a buffer is attached already: detach it first")
        if buf is not None and not isinstance(buf, BufferAutomaticType):
            bytes_of(buf, writable=True)
        self.attached = BUFFER_AUTOMATIC if buf is None else buf

    def detach(self) -> Any:
        self.flush("Detach_buffer")
        buf, self.attached = self.attached, None
        return buf

    def flush(self, call: str) -> None:
        waiting.wait_all(self._pending(), call)

    def start_flush(self) -> Request:
        return request_for(SELF, SELF.start(together(self._pending())))


def together(operations: list[Operation]) -> Schedule[None]:
    yield operations


_process_outbox = Outbox()
_outboxes: WeakKeyDictionary[CommState, Outbox] = WeakKeyDictionary()


def outbox_of(comm: CommState) -> Outbox:
    return _outboxes.setdefault(comm, Outbox())


def send(comm: CommState, copy: Any, dest: int, tag: int, is_object: bool = False) -> Operation:
    """Sends data that nothing else refers to. The result is done at once."""
    own = _outboxes.get(comm)
    outbox = own if own is not None and own.attached is not None else _process_outbox
    outbox.add(transfers.send(comm, copy, dest, tag, False, is_object))
    return comm.finished


def Attach_buffer(buf: Any) -> None:
    """Attaches a buffer for this process's buffered sends."""
    _process_outbox.attach(buf)


@uninterrupted
def Detach_buffer() -> Any:
    """Waits for the buffered sends, and returns the buffer that was attached."""
    return _process_outbox.detach()


def Flush_buffer() -> None:
    """Waits for this process's buffered sends."""
    _process_outbox.flush("Flush_buffer")


@uninterrupted
def Iflush_buffer() -> Request:
    """Starts a `Flush_buffer`, and returns its request."""
    return _process_outbox.start_flush()
