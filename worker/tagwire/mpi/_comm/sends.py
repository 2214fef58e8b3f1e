"""Sends of buffers and objects, in every mode. Compiled calls come here for their hard cases.

A ready send is a standard send.
"""

from typing import Any

from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm import buffered
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._comm.transfers import copied, outgoing, pickled, send, send_now
from tagwire.mpi._constants import PROC_NULL
from tagwire.mpi._data.regions import snapshot
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._direct import MpiDirect
from tagwire.mpi._requests.endings import SENT
from tagwire.mpi._requests.fields import request_for
from tagwire.mpi._requests.persistent import Prequest, persistent
from tagwire.mpi._requests.request import Request


@uninterrupted
class Sends(CommBase):
    def _send_now_(self, buf: BufSpec, dest: int, tag: int, sync: bool, call: str) -> None:
        comm = self._live_()
        send_now(comm, copied(comm, buf, dest, tag), dest, tag, sync, False, call)

    def _send_object_now_(self, obj: Any, dest: int, tag: int, sync: bool, call: str) -> None:
        comm = self._live_()
        send_now(comm, pickled(comm, obj, dest, tag, False), dest, tag, sync, True, call)

    def _post_object_(self, obj: Any, dest: int, tag: int, sync: bool) -> Request:
        comm = self._live_()
        return request_for(comm, send(comm, pickled(comm, obj, dest, tag, True), dest, tag, sync, True))

    @uninterrupted
    def _Send_(self, buf: BufSpec, dest: int, tag: int) -> None:
        comm = self._live_()
        data = copied(comm, buf, dest, tag)
        if dest != PROC_NULL:
            self._channel_ = comm.core  # a copy that was made before Init has none yet
            MpiDirect.Send(self, data, int(dest), int(tag))

    def Rsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Sends a buffer whose receive is already posted. Here it is the same as `Send`."""
        self._send_now_(buf, dest, tag, False, "Rsend")

    def Ssend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Returns only once a receive has matched the message."""
        self._send_now_(buf, dest, tag, True, "Ssend")

    def Bsend(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Copies the message and returns, however long it is."""
        Sends.Ibsend(self, buf, dest, tag)

    @uninterrupted
    def _Isend_(self, buf: BufSpec, dest: int, tag: int) -> Request:
        comm = self._live_()
        return request_for(comm, send(comm, copied(comm, buf, dest, tag), dest, tag))

    Irsend = CommBase.Isend

    def Issend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts an `Ssend`, and returns its request."""
        comm = self._live_()
        return request_for(comm, send(comm, copied(comm, buf, dest, tag), dest, tag, True))

    def Ibsend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts a `Bsend`, and returns its request."""
        comm = self._live_()
        return request_for(comm, buffered.send(comm, copied(comm, buf, dest, tag, always=True), dest, tag))

    def _persistent_send_(self, buf: BufSpec, dest: int, tag: int, sync: bool) -> Prequest:
        comm = self._live_()
        region = outgoing(comm, buf, dest, tag)
        return persistent(comm, lambda: (send(comm, region, dest, tag, sync), SENT))

    def Send_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Returns a persistent request, which sends `buf` each time it is started."""
        return self._persistent_send_(buf, dest, tag, False)

    Rsend_init = Send_init

    def Ssend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Like `Send_init`, for an `Ssend`."""
        return self._persistent_send_(buf, dest, tag, True)

    def Bsend_init(self, buf: BufSpec, dest: int, tag: int = 0) -> Prequest:
        """Like `Send_init`, for a `Bsend`."""
        comm = self._live_()
        region = outgoing(comm, buf, dest, tag)
        return persistent(comm, lambda: (buffered.send(comm, snapshot(region), dest, tag), SENT))

    @uninterrupted
    def _send_(self, obj: Any, dest: int, tag: int) -> None:
        self._send_object_now_(obj, dest, tag, False, "send")

    def ssend(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends an object, and returns only once a receive has matched it."""
        self._send_object_now_(obj, dest, tag, True, "ssend")

    def bsend(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends an object, and returns at once, however long it is."""
        Sends.ibsend(self, obj, dest, tag)

    def isend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Sends `obj` as it is now: the program may change it at once."""
        return self._post_object_(obj, dest, tag, sync=False)

    def issend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Starts an `ssend`, and returns its request."""
        return self._post_object_(obj, dest, tag, sync=True)

    def ibsend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        """Starts a `bsend`, and returns its request."""
        comm = self._live_()
        return request_for(comm, buffered.send(comm, pickled(comm, obj, dest, tag, True), dest, tag, True))

    def Attach_buffer(self, buf: Any) -> None:
        """Attaches a buffer for this communicator's buffered sends."""
        buffered.outbox_of(self._live_()).attach(buf)

    def Detach_buffer(self) -> Any:
        """Waits for this communicator's buffered sends, and returns the buffer that was attached."""
        return buffered.outbox_of(self._live_()).detach()

    def Flush_buffer(self) -> None:
        """Waits for this communicator's buffered sends."""
        buffered.outbox_of(self._live_()).flush("Flush_buffer")

    def Iflush_buffer(self) -> Request:
        """Starts a `Flush_buffer`, and returns its request."""
        return buffered.outbox_of(self._live_()).start_flush()
