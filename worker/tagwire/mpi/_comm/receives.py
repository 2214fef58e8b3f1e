"""Receives, probes and exchanges. Compiled calls come here for their hard cases.

An object is received whatever its size, so the lower-case methods need no `buf`.
"""

import warnings
from typing import Any

from tagwire._progress import interrupts
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._arguments import is_integer
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.buffered import together
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.transfers import incoming, outgoing, pickled, probe, receive, receive_now, send
from tagwire.mpi._constants import ANY_SOURCE, ANY_TAG, PROC_NULL
from tagwire.mpi._data.memory import bytes_of
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._data.regions import snapshot, store
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._requests.endings import Exchange, ObjectCopied, copy_if_it_fits
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.message import Message
from tagwire.mpi._requests.persistent import Prequest, persistent
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status, check_status


@uninterrupted
class Receives(CommBase):
    @uninterrupted
    def _Recv_(self, buf: BufSpec, source: int, tag: int, status: Status | None) -> None:
        comm = self._live_()
        check_status(status)
        self._channel_ = comm.core  # a copy that was made before Init has none yet
        receive_now(comm, incoming(comm, buf, source, tag), source, tag, status, "Recv")

    @uninterrupted
    def _Irecv_(self, buf: BufSpec, source: int, tag: int) -> Request:
        comm = self._live_()
        operation, ending = receive(comm, incoming(comm, buf, source, tag), source, tag, alone=True)
        return request_for(comm, operation, ending)

    def Recv_init(self, buf: BufSpec, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Prequest:
        """Returns a persistent request, which receives into `buf` each time it is started."""
        comm = self._live_()
        region = incoming(comm, buf, source, tag)
        return persistent(comm, lambda: receive(comm, region, source, tag))

    @uninterrupted
    def _recv_(self, buf: Any, source: int, tag: int, status: Status | None) -> Any:
        comm = self._live_()
        check_status(status)
        _warn_of_room(buf, source)
        room = _room_for_pickle(comm, buf, source, tag)

        def load(data: Any) -> Any:
            copy_if_it_fits(data, room)
            return pickle._codec.unpack(data)

        return receive_now(comm, None, source, tag, status, "recv", loader=load)

    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        """Starts to receive an object. The request's `wait` returns it."""
        comm = self._live_()
        room = _room_for_pickle(comm, buf, source, tag)
        operation, ending = receive(comm, None, source, tag, alone=True)
        return request_for(comm, operation, ending if room is None else ObjectCopied(room))

    def Probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        """Waits for a matching message, and describes it in `status` without receiving it."""
        return probe(self._live_(), source, tag, status, False, "Probe") is not None

    def Iprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        """Whether a matching message has arrived. It is described in `status`, and not received."""
        return probe(self._live_(), source, tag, status, False, "") is not None

    def Mprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message:
        """Waits for a matching message, and returns a `Message` that only its holder can receive."""
        return Message.Probe(self, source, tag, status)

    def Improbe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message | None:
        """Like `Mprobe`, but returns None at once if no message matches."""
        return Message.Iprobe(self, source, tag, status)

    probe, iprobe, mprobe, improbe = Probe, Iprobe, Mprobe, Improbe

    def _start_exchange_(
        self, sendbuf: BufSpec, dest: int, sendtag: int, recvbuf: BufSpec, source: int, recvtag: int, copy: bool
    ) -> Request:
        comm = self._live_()
        data, into = outgoing(comm, sendbuf, dest, sendtag), incoming(comm, recvbuf, source, recvtag)
        sending = send(comm, snapshot(data) if copy else data, dest, sendtag)
        receiving, ending = receive(comm, into, source, recvtag)
        return request_for(comm, comm.start(together([sending, receiving])), Exchange(receiving, ending))

    @uninterrupted
    def _Sendrecv_(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int,
        recvbuf: BufSpec,
        source: int,
        recvtag: int,
        status: Status | None,
    ) -> None:
        comm = self._live_()
        check_status(status)
        data, into = outgoing(comm, sendbuf, dest, sendtag), incoming(comm, recvbuf, source, recvtag)
        receive_now(comm, into, source, recvtag, status, "Sendrecv", beside=(data, dest, sendtag))

    def Sendrecv_replace(
        self,
        buf: BufSpec,
        dest: int,
        sendtag: int = 0,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> None:
        """Sends `buf`, and receives into the same buffer."""
        comm = self._live_()
        check_status(status)
        region, into = outgoing(comm, buf, dest, sendtag), incoming(comm, buf, source, recvtag)
        data, before = snapshot(region), interrupts.count()
        try:
            receive_now(comm, into, source, recvtag, status, "Sendrecv_replace", beside=(data, dest, sendtag))
        except BaseException:
            if data and source != PROC_NULL and interrupts.count() != before:
                store(region, data)  # The message that replaced it has been put back, and the call can be repeated.
            raise

    def Isendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
    ) -> Request:
        """Starts a `Sendrecv`, and returns its request."""
        return self._start_exchange_(sendbuf, dest, sendtag, recvbuf, source, recvtag, False)

    def Isendrecv_replace(
        self, buf: BufSpec, dest: int, sendtag: int = 0, source: int = ANY_SOURCE, recvtag: int = ANY_TAG
    ) -> Request:
        """Starts a `Sendrecv_replace`, and returns its request."""
        return self._start_exchange_(buf, dest, sendtag, buf, source, recvtag, True)

    def sendrecv(
        self,
        sendobj: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> Any:
        """Sends one object while it receives another, which it returns."""
        comm = self._live_()
        comm.check_source(source, recvtag)
        check_status(status)
        _warn_of_room(recvbuf, source)
        data = pickled(comm, sendobj, dest, sendtag, False)
        return receive_now(comm, None, source, recvtag, status, "sendrecv", beside=(data, dest, sendtag))


def _warn_of_room(buf: Any, source: int) -> None:
    if buf is not None and source != PROC_NULL:
        warnings.warn("the 'buf' argument is deprecated: a receive finds the room itself", UserWarning, stacklevel=3)


def _room_for_pickle(comm: CommState, buf: Any, source: int, tag: int) -> memoryview | None:
    comm.check_source(source, tag)
    return None if buf is None or is_integer(buf) or source == PROC_NULL else bytes_of(buf, writable=True)
