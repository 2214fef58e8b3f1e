"""Message: one that a matched probe has claimed, so that no other receive can take it."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

from tagwire._engine.operation import Operation
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _constants as c
from tagwire.mpi._comm import transfers
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._errors import error
from tagwire.mpi._handles import Handle, live_communicator
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status, check_status

if TYPE_CHECKING:
    from tagwire.mpi._comm.base import CommBase

__all__ = ["MESSAGE_NO_PROC", "MESSAGE_NULL", "Message"]


class Claim(NamedTuple):
    comm: CommState
    probe: Operation | None
    source: int = c.ANY_SOURCE


@uninterrupted
class Message(Handle[Claim], kind="Message", invalid=c.ERR_REQUEST):
    """A matched message. Receiving it makes the handle null."""

    @classmethod
    def _claim_(cls, comm: "CommBase", source: int, tag: int, status: Status | None, call: str) -> Any:
        state = live_communicator(comm)
        probe = transfers.probe(state, source, tag, status, True, call)
        if probe is None:
            return None
        return cls._of_(MESSAGE_NO_PROC._state_ if source == c.PROC_NULL else Claim(state, probe))

    @classmethod
    def Probe(
        cls, comm: "CommBase", source: int = c.ANY_SOURCE, tag: int = c.ANY_TAG, status: Status | None = None
    ) -> Self:
        """Waits for a matching message on `comm`, and returns it unreceived."""
        message: Self = cls._claim_(comm, source, tag, status, "Mprobe")
        return message

    @classmethod
    def Iprobe(
        cls, comm: "CommBase", source: int = c.ANY_SOURCE, tag: int = c.ANY_TAG, status: Status | None = None
    ) -> Self | None:
        """Like `Probe`, but returns None at once if no message matches."""
        message: Self | None = cls._claim_(comm, source, tag, status, "")
        return message

    probe = Probe
    iprobe = Iprobe

    def _start_(self, buf: BufSpec, as_object: bool) -> Request:
        comm, probe, source = self._live_()
        into = None if as_object else transfers.incoming(comm, buf, source, 0)
        started = transfers.receive(comm, into, source, 0, probe)
        self._release_()
        return request_for(comm, *started)

    def _receive_(self, buf: BufSpec, as_object: bool, status: Status | None, call: str) -> Any:
        check_status(status)
        comm, probe, source = self._live_()
        into = None if as_object else transfers.incoming(comm, buf, source, 0)
        try:
            return transfers.receive_now(comm, into, source, 0, status, call, claimed=probe)
        finally:
            if probe is None or probe.result is None:  # Otherwise the message has been put back.
                self._release_()

    def Recv(self, buf: BufSpec, status: Status | None = None) -> None:
        """Receives the message into `buf`."""
        self._receive_(buf, False, status, "Mrecv")

    def recv(self, status: Status | None = None) -> Any:
        """Receives the message, and returns its object."""
        return self._receive_(None, True, status, "mrecv")

    def Irecv(self, buf: BufSpec) -> Request:
        """Starts a `Recv`, and returns its request."""
        return self._start_(buf, False)

    def irecv(self) -> Request:
        """Starts a `recv`, and returns its request."""
        return self._start_(None, True)

    def free(self) -> None:
        """A claimed message can only be received, so this makes only copies of predefined handles null."""
        if self._is_builtin_():
            self._release_()

    def Free(self) -> None:
        """Frees the handle."""
        raise error(c.ERR_REQUEST, "a matched message cannot be freed: receive it")


MESSAGE_NULL: Message = Message._define_("MESSAGE_NULL", None)
MESSAGE_NO_PROC: Message = Message._define_("MESSAGE_NO_PROC", Claim(SELF, None, c.PROC_NULL))
