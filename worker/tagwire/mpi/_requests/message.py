"""Probes, and Message: one that a matched probe has claimed, so that no other receive can take it."""

from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import specs
from tagwire._datatypes.pickles import Codec
from tagwire._datatypes.specs import BufSpec
from tagwire._engine.operation import Operation
from tagwire._errors import error, reraise
from tagwire._native import handles, headers, states
from tagwire._native.buffers import Buffer
from tagwire._ops import receives
from tagwire._progress import calls, interrupts
from tagwire.mpi import _handles
from tagwire.mpi._comm import state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._handles import Handle
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status
from tagwire_common.errors import Error

__all__ = ["MESSAGE_NO_PROC", "MESSAGE_NULL", "Message"]

NOTHING = Buffer()
CODEC = pickle._codec


class Claim:
    def __init__(self, comm: CommState, found: Operation | None) -> None:
        self.comm = comm
        self.probe = found
        """None for PROC_NULL."""


class Message(Handle[Claim], kind="Message", invalid=c.ERR_REQUEST):
    """A matched message. Receiving it makes the handle null."""

    @classmethod
    def Probe(
        cls, comm: CommBase, source: int = c.ANY_SOURCE, tag: int = c.ANY_TAG, status: Status | None = None
    ) -> Self:
        """Waits for a matching message on `comm`, and returns it unreceived."""
        message: Self = claim(cls, comm, source, tag, status, "Mprobe")
        return message

    @classmethod
    def Iprobe(
        cls, comm: CommBase, source: int = c.ANY_SOURCE, tag: int = c.ANY_TAG, status: Status | None = None
    ) -> Self | None:
        """Like `Probe`, but returns None at once if no message matches."""
        message: Self | None = claim(cls, comm, source, tag, status, None)
        return message

    probe, iprobe = Probe, Iprobe

    def Recv(self, buf: BufSpec, status: Status | None = None) -> None:
        """Receives the message into `buf`."""
        _receive(self, buf, None, status, "Mrecv", True)

    def recv(self, status: Status | None = None) -> Any:
        """Receives the message, and returns its object."""
        return _receive(self, None, CODEC, status, "mrecv", True)

    def Irecv(self, buf: BufSpec) -> Request:
        """Starts a `Recv`, and returns its request."""
        started: Request = _receive(self, buf, None, None, "Imrecv", False)
        return started

    def irecv(self) -> Request:
        """Starts a `recv`, and returns its request."""
        started: Request = _receive(self, None, CODEC, None, "imrecv", False)
        return started

    def free(self) -> None:
        """A claimed message can only be received, so this makes only copies of predefined handles null."""
        if self._is_builtin_():
            handles.release(self)

    def Free(self) -> None:
        """Raises, since a claimed message can only be received."""
        raise error(c.ERR_REQUEST, "a matched message cannot be freed: receive it")


MESSAGE_NULL: Message = Message._define_("MESSAGE_NULL", None)
MESSAGE_NO_PROC: Message = Message._define_("MESSAGE_NO_PROC", Claim(SELF, None))


def incoming(buf: BufSpec, source: int) -> Buffer:
    """The room for a message. One from PROC_NULL needs none, so its `buf` is not even looked at."""
    return NOTHING if source == states.PROC_NULL else specs.resolve(buf, True, 1, True)


def probe(handle: object, source: int, tag: int, status: object, claims: bool, call: str | None) -> Operation | None:
    calls.enter("Iprobe" if call is None else call)
    comm, fields = state.live(handle), handles.status_of(status)
    rank, number = comm.source(source), comm.tag(tag, states.ANY_TAG)
    try:
        return receives.probe(comm.core, rank, number, headers.EVERY_BIT, claims, fields, call, None)
    except Error as cause:
        reraise(comm.translate(cause), cause)


def claim(cls: type[Message], handle: object, source: int, tag: int, status: object, call: str | None) -> Any:
    comm = state.live(handle)
    found = probe(handle, source, tag, status, True, call)
    if found is None:
        return None
    if found is comm.core.no_process:
        return cls._of_(MESSAGE_NO_PROC._state_)
    claimed = Claim.__new__(Claim)
    claimed.comm, claimed.probe, found.keeps_claim = comm, found, True
    interrupts.hold()  # A subclass's `__new__` is Python code.
    try:
        return _handles.handle_on(cls, claimed)
    finally:
        interrupts.release()


def _receive(message: Message, buf: BufSpec, codec: Codec | None, status: object, call: str, blocks: bool) -> Any:
    """With a `codec`, it receives an object. One that does not block returns a request."""
    calls.enter(call)
    fields, held = handles.status_of(status), handles.state_of(message)
    claimed = held if isinstance(held, Claim) else Message._state_of_(message)
    comm = claimed.comm
    if comm.core is None:
        raise error(c.ERR_OTHER, "MPI is not running: this call came before MPI.Init")
    found = comm.core.no_process if claimed.probe is None else claimed.probe
    room = incoming(buf, found.peer) if codec is None else None
    try:
        receive = receives.post_claimed(comm.core, found, room, blocks)
        if not blocks:
            return request.started(comm, receive, receive, codec, call)
        receives.finish(comm.core, receive, room, codec, fields, call, None, None)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    finally:
        if found.result is None:  # Otherwise the message has been put back.
            handles.release(message)
    return None if codec is None else receives.value_of(receive)
