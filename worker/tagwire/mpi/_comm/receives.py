"""Receives, probes and exchanges. Compiled calls come here for their hard cases.

An object is received whatever its size, so the lower-case methods need no `buf`.
"""

import warnings
from typing import Any

from tagwire.core.operation import Operation
from tagwire.mpi._arguments import is_integer
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.buffered import together
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.transfers import (
    Started,
    complete,
    complete_receive,
    incoming,
    outgoing,
    pickled,
    probe,
    receive,
    send,
)
from tagwire.mpi._constants import ANY_SOURCE, ANY_TAG, PROC_NULL
from tagwire.mpi._data.memory import bytes_of
from tagwire.mpi._data.regions import snapshot
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._direct import MpiDirect
from tagwire.mpi._errors import MPIError
from tagwire.mpi._requests.endings import Exchange, ObjectCopied
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.message import Message
from tagwire.mpi._requests.persistent import Prequest, persistent
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status, check_status
from tagwire.runtime import waiting

Exchanging = tuple[CommState, Operation, Started]


class Receives(CommBase):
    def _Recv_(self, buf: BufSpec, source: int, tag: int, status: Status | None) -> None:
        comm = self._live_()
        check_status(status)
        into = incoming(comm, buf, source, tag)
        if type(into) is memoryview and source != PROC_NULL:
            self._channel_ = comm.channel  # a copy that was made before Init has none yet
            MpiDirect.Recv(self, into, int(source), int(tag), status)
        else:
            complete_receive(comm, receive(comm, into, source, tag), "Recv", status)

    def _Irecv_(self, buf: BufSpec, source: int, tag: int) -> Request:
        comm = self._live_()
        operation, ending = receive(comm, incoming(comm, buf, source, tag), source, tag)
        return request_for(comm, operation, ending)

    def Recv_init(self, buf: BufSpec, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Prequest:
        comm = self._live_()
        region = incoming(comm, buf, source, tag)
        return persistent(comm, lambda: receive(comm, region, source, tag))

    def _recv_(self, buf: Any, source: int, tag: int, status: Status | None) -> Any:
        comm = self._live_()
        check_status(status)
        _warn_of_room(buf, source)
        return complete_receive(comm, _receive_object(comm, buf, source, tag), "recv", status)

    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        comm = self._live_()
        return request_for(comm, *_receive_object(comm, buf, source, tag))

    def Probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        return probe(self._live_(), source, tag, status, False, "Probe") is not None

    def Iprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        return probe(self._live_(), source, tag, status, False, "") is not None

    def Mprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message:
        return Message.Probe(self, source, tag, status)

    def Improbe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message | None:
        return Message.Iprobe(self, source, tag, status)

    probe, iprobe, mprobe, improbe = Probe, Iprobe, Mprobe, Improbe

    def _exchange_(
        self, sendbuf: BufSpec, dest: int, sendtag: int, recvbuf: BufSpec, source: int, recvtag: int, copy: bool
    ) -> Exchanging:
        comm = self._live_()
        data, into = outgoing(comm, sendbuf, dest, sendtag), incoming(comm, recvbuf, source, recvtag)
        return comm, send(comm, snapshot(data) if copy else data, dest, sendtag), receive(comm, into, source, recvtag)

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
        check_status(status)
        _finish(*self._exchange_(sendbuf, dest, sendtag, recvbuf, source, recvtag, False), "Sendrecv", status)

    def Sendrecv_replace(
        self,
        buf: BufSpec,
        dest: int,
        sendtag: int = 0,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> None:
        check_status(status)
        _finish(*self._exchange_(buf, dest, sendtag, buf, source, recvtag, True), "Sendrecv_replace", status)

    def Isendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
    ) -> Request:
        return _as_request(*self._exchange_(sendbuf, dest, sendtag, recvbuf, source, recvtag, False))

    def Isendrecv_replace(
        self, buf: BufSpec, dest: int, sendtag: int = 0, source: int = ANY_SOURCE, recvtag: int = ANY_TAG
    ) -> Request:
        return _as_request(*self._exchange_(buf, dest, sendtag, buf, source, recvtag, True))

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
        comm = self._live_()
        comm.check_source(source, recvtag)
        check_status(status)
        _warn_of_room(recvbuf, source)
        sending = send(comm, pickled(comm, sendobj, dest, sendtag, False), dest, sendtag, False, True)
        return _finish(comm, sending, receive(comm, None, source, recvtag), "sendrecv", status)


def _warn_of_room(buf: Any, source: int) -> None:
    if buf is not None and source != PROC_NULL:
        warnings.warn("the 'buf' argument is deprecated: a receive finds the room itself", UserWarning, stacklevel=3)


def _receive_object(comm: CommState, buf: Any, source: int, tag: int) -> Started:
    comm.check_source(source, tag)
    if buf is None or is_integer(buf) or source == PROC_NULL:
        return receive(comm, None, source, tag)
    ending = ObjectCopied(bytes_of(buf, writable=True))
    return receive(comm, None, source, tag)[0], ending


def _finish(comm: CommState, sending: Operation, receiving: Started, call: str, status: Status | None) -> Any:
    try:
        value = complete_receive(comm, receiving, call, status)
    except MPIError:
        waiting.wait_all([sending], call)  # the program is about to get its send buffer back
        raise
    if not sending.done or sending.failure:
        complete(comm, sending, call)
    return value


def _as_request(comm: CommState, sending: Operation, receiving: Started) -> Request:
    return request_for(comm, comm.start(together([sending, receiving[0]])), Exchange(*receiving))
