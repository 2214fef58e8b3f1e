"""The buffers for buffered sends. The library copies each message and finds the room itself, whatever is attached."""

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.markers import BUFFER_AUTOMATIC, BufferAutomaticType
from tagwire._datatypes.regions import memory_of
from tagwire._errors import error
from tagwire._ops.requests import together
from tagwire._ops.sends import PROCESS_OUTBOX, Outbox
from tagwire._progress import calls, waiting
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.predefined import NOT_RUNNING, SELF
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._requests.request import Request, started

__all__ = ["Attach_buffer", "Detach_buffer", "Flush_buffer", "Iflush_buffer"]


@uninterrupted
class Buffers(CommBase):
    def Attach_buffer(self, buf: Any) -> None:
        """Attaches a buffer for this communicator's buffered sends."""
        attach(self._outbox_(), buf)

    def Detach_buffer(self) -> Any:
        """Waits for this communicator's buffered sends, and returns the buffer that was attached."""
        return detach(self._outbox_())

    def Flush_buffer(self) -> None:
        """Waits for this communicator's buffered sends."""
        flush(self._outbox_())

    def Iflush_buffer(self) -> Request:
        """Starts a `Flush_buffer`, and returns its request."""
        return start_flush(self._live_(), self._outbox_())

    def _outbox_(self) -> Outbox:
        core = self._live_().core
        core.outbox = outbox = core.outbox or Outbox()
        return outbox


def Attach_buffer(buf: Any) -> None:
    """Attaches a buffer for this process's buffered sends."""
    attach(PROCESS_OUTBOX, buf)


@uninterrupted
def Detach_buffer() -> Any:
    """Waits for the buffered sends, and returns the buffer that was attached."""
    return detach(PROCESS_OUTBOX)


def Flush_buffer() -> None:
    """Waits for this process's buffered sends."""
    flush(PROCESS_OUTBOX)


@uninterrupted
def Iflush_buffer() -> Request:
    """Starts a `Flush_buffer`, and returns its request."""
    if not SELF.usable:
        raise error(c.ERR_OTHER, NOT_RUNNING)
    return start_flush(SELF, PROCESS_OUTBOX)


def attach(outbox: Outbox, buf: Any) -> None:
    if outbox.attached is not None:
        raise error(c.ERR_BUFFER, "a buffer is attached already: detach it first")
    if buf is not None and not isinstance(buf, BufferAutomaticType):
        memory_of(buf, True)
    outbox.attached = BUFFER_AUTOMATIC if buf is None else buf


def detach(outbox: Outbox) -> Any:
    calls.record_entry("Detach_buffer")
    waiting.wait_all(outbox.pending(), "Detach_buffer")
    buf, outbox.attached = outbox.attached, None
    return buf


def flush(outbox: Outbox) -> None:
    calls.record_entry("Flush_buffer")
    waiting.wait_all(outbox.pending(), "Flush_buffer")


def start_flush(comm: CommState, outbox: Outbox) -> Request:
    pending = outbox.pending()
    return started(comm, comm.start(together(pending)) if pending else comm.core.finished, None, None, "Iflush_buffer")
