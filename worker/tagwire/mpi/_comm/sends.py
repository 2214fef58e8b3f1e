"""Sends of buffers and objects, in every mode."""

from typing import Any

from tagwire._datatypes import specs
from tagwire._datatypes.specs import BufSpec
from tagwire._errors import reraise
from tagwire._native import states
from tagwire._native.buffers import Buffer
from tagwire._ops import requests, sends
from tagwire._progress import calls
from tagwire.mpi._comm import state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._requests import request
from tagwire.mpi._requests.request import Prequest, Request
from tagwire_common.errors import Error

NOTHING = Buffer()
CODEC = pickle._codec


class Sends(CommBase):
    def Send(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Sends a buffer, such as a NumPy array, to `dest`. A large message waits for its receive."""
        _send(self, buf, dest, tag, states.STANDARD, "Send", True)

    def Rsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Sends a buffer whose receive is already posted. Here it is the same as `Send`."""
        _send(self, buf, dest, tag, states.STANDARD, "Rsend", True)

    def Ssend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Sends a buffer, and returns only once a receive has matched it."""
        _send(self, buf, dest, tag, states.SYNCHRONOUS, "Ssend", True)

    def Bsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Copies the message and returns, however long it is."""
        _send(self, buf, dest, tag, states.BUFFERED, "Bsend", True)

    def Isend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts a `Send`, and returns its request. Leave `buf` unchanged until that completes."""
        return _send(self, buf, dest, tag, states.STANDARD, "Isend", False)

    def Irsend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts an `Rsend`, and returns its request."""
        return _send(self, buf, dest, tag, states.STANDARD, "Irsend", False)

    def Issend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts an `Ssend`, and returns its request."""
        return _send(self, buf, dest, tag, states.SYNCHRONOUS, "Issend", False)

    def Ibsend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts a `Bsend`, and returns its request."""
        return _send(self, buf, dest, tag, states.BUFFERED, "Ibsend", False)

    def Send_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Returns a persistent request, which sends `buf` each time it is started."""
        return _persistent(self, buf, dest, tag, states.STANDARD)

    def Rsend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Like `Send_init`, for an `Rsend`."""
        return _persistent(self, buf, dest, tag, states.STANDARD)

    def Ssend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Like `Send_init`, for an `Ssend`."""
        return _persistent(self, buf, dest, tag, states.SYNCHRONOUS)

    def Bsend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Like `Send_init`, for a `Bsend`."""
        return _persistent(self, buf, dest, tag, states.BUFFERED)

    def send(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends any object that can be pickled to `dest`."""
        _send(self, obj, dest, tag, states.PICKLED, "send", True)

    def ssend(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends an object, and returns only once a receive has matched it."""
        _send(self, obj, dest, tag, states.PICKLED | states.SYNCHRONOUS, "ssend", True)

    def bsend(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends an object, and returns at once, however long it is."""
        _send(self, obj, dest, tag, states.PICKLED | states.BUFFERED, "bsend", True)

    def isend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Sends `obj` as it is now: the program may change it at once."""
        return _send(self, obj, dest, tag, states.PICKLED, "isend", False)

    def issend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Starts an `ssend`, and returns its request."""
        return _send(self, obj, dest, tag, states.PICKLED | states.SYNCHRONOUS, "issend", False)

    def ibsend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Starts a `bsend`, and returns its request."""
        return _send(self, obj, dest, tag, states.PICKLED | states.BUFFERED, "ibsend", False)


def outgoing(data: Any, dest: int, mode: int, snapshot: bool) -> Buffer:
    """What is meant for PROC_NULL is not even looked at."""
    if dest == states.PROC_NULL:
        return NOTHING
    return sends.pickled(CODEC, data, snapshot) if mode & states.PICKLED else specs.resolve(data, False)


def _send(handle: object, data: Any, dest: int, tag: int, mode: int, call: str, blocks: bool) -> Request:
    """One that `blocks` has no request to return."""
    calls.enter(call)
    comm = state.live(handle)
    rank, number = comm.destination(dest), comm.tag(tag, 0)
    payload = outgoing(data, rank, mode, not blocks or mode & states.BUFFERED != 0)
    try:
        if not blocks:
            return request.started(comm, sends.start(comm.core, payload, rank, number, mode), None, None, call)
        sends.send(comm.core, payload, rank, number, mode, call)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    return None  # type: ignore[return-value]


def _persistent(handle: object, buf: BufSpec, dest: int, tag: int, mode: int) -> Prequest:
    comm = state.live(handle)
    rank, number = comm.destination(dest), comm.tag(tag, 0)
    data = outgoing(buf, rank, mode, False)
    return request.persistent(requests.persistent_send(comm.core, comm, data, rank, number, mode))
