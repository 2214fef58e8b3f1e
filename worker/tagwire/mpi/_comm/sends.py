"""Sends of buffers and objects, in every mode. Compiled calls come here for their hard cases.

A ready send is a standard send.
"""

from typing import Any

from tagwire.core.operation import Operation
from tagwire.mpi._comm import buffered
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.transfers import complete, outgoing, pickled, send
from tagwire.mpi._constants import PROC_NULL
from tagwire.mpi._data.regions import packed, snapshot
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._direct import MpiDirect
from tagwire.mpi._requests.endings import SENT
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.persistent import Prequest, persistent
from tagwire.mpi._requests.request import Request


class Sends(CommBase):
    def _post_(self, buf: BufSpec, dest: int, tag: int, sync: bool) -> tuple[CommState, Operation]:
        comm = self._live_()
        return comm, send(comm, outgoing(comm, buf, dest, tag), dest, tag, sync)

    def _post_object_(self, obj: Any, dest: int, tag: int, sync: bool, copy: bool) -> tuple[CommState, Operation]:
        comm = self._live_()
        return comm, send(comm, pickled(comm, obj, dest, tag, copy), dest, tag, sync, True)

    def _Send_(self, buf: BufSpec, dest: int, tag: int) -> None:
        comm = self._live_()
        data = packed(outgoing(comm, buf, dest, tag))
        if dest != PROC_NULL:
            self._channel_ = comm.channel  # a copy that was made before Init has none yet
            MpiDirect.Send(self, data, int(dest), int(tag))

    def Rsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        complete(*self._post_(buf, dest, tag, False), "Rsend")

    def Ssend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Returns only once a receive has matched the message."""
        complete(*self._post_(buf, dest, tag, True), "Ssend")

    def Bsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Copies the message and returns, however long it is."""
        Sends.Ibsend(self, buf, dest, tag)

    def _Isend_(self, buf: BufSpec, dest: int, tag: int) -> Request:
        comm = self._live_()
        return request_for(comm, send(comm, outgoing(comm, buf, dest, tag), dest, tag))

    Irsend = CommBase.Isend

    def Issend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        return request_for(*self._post_(buf, dest, tag, True))

    def Ibsend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        comm = self._live_()
        return request_for(comm, buffered.send(comm, snapshot(outgoing(comm, buf, dest, tag)), dest, tag))

    def _persistent_send_(self, buf: BufSpec, dest: int, tag: int, sync: bool) -> Prequest:
        comm = self._live_()
        region = outgoing(comm, buf, dest, tag)
        return persistent(comm, lambda: (send(comm, region, dest, tag, sync), SENT))

    def Send_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        return self._persistent_send_(buf, dest, tag, False)

    Rsend_init = Send_init

    def Ssend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        return self._persistent_send_(buf, dest, tag, True)

    def Bsend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        comm = self._live_()
        region = outgoing(comm, buf, dest, tag)
        return persistent(comm, lambda: (buffered.send(comm, snapshot(region), dest, tag), SENT))

    def _send_(self, obj: Any, dest: int, tag: int) -> None:
        complete(*self._post_object_(obj, dest, tag, sync=False, copy=False), "send")

    def ssend(self, obj: Any, dest: int, tag: int = 0) -> None:
        complete(*self._post_object_(obj, dest, tag, sync=True, copy=False), "ssend")

    def bsend(self, obj: Any, dest: int, tag: int = 0) -> None:
        Sends.ibsend(self, obj, dest, tag)

    def isend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Sends `obj` as it is now: the program may change it at once."""
        return request_for(*self._post_object_(obj, dest, tag, sync=False, copy=True))

    def issend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        return request_for(*self._post_object_(obj, dest, tag, sync=True, copy=True))

    def ibsend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        comm = self._live_()
        return request_for(comm, buffered.send(comm, pickled(comm, obj, dest, tag, True), dest, tag, True))

    def Attach_buffer(self, buf: Any) -> None:
        buffered.outbox_of(self._live_()).attach(buf)

    def Detach_buffer(self) -> Any:
        return buffered.outbox_of(self._live_()).detach()

    def Flush_buffer(self) -> None:
        buffered.outbox_of(self._live_()).flush("Flush_buffer")

    def Iflush_buffer(self) -> Request:
        return buffered.outbox_of(self._live_()).start_flush()
