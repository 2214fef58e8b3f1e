"""Communicators that pickle with this module's `pickle`, with large buffers out of band.

`MPI`'s own communicators already avoid those copies and the 2 GiB limit, so these only add the separate pickler.
"""

from collections.abc import Iterable
from pickle import PickleBuffer
from typing import Any, SupportsIndex

from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import MPI
from tagwire.mpi.MPI import ANY_SOURCE, ANY_TAG, PROC_NULL, ROOT, Pickle, Status

__all__ = [
    "ANY_SOURCE",
    "ANY_TAG",
    "PROC_NULL",
    "ROOT",
    "Comm",
    "Intercomm",
    "Intracomm",
    "Message",
    "Pickle",
    "Request",
    "Status",
    "pickle",
]

pickle = Pickle()


class _Parcel:
    """Unpickles as the object that it holds, so receiving needs no code of its own."""

    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        data, buffers = pickle.dumps_oob(self._obj)
        return _open, (data, *map(PickleBuffer if int(protocol) >= 5 else bytearray, buffers))


def _open(data: Any, *buffers: Any) -> Any:
    return pickle.loads_oob(data, buffers)


def _parcels(objs: Iterable[Any] | None) -> Any:
    return None if objs is None else [_Parcel(obj) for obj in objs]


class Request(MPI.Request):
    pass


@uninterrupted
class Message(MPI.Message):
    def irecv(self) -> Request:
        return Request(super().irecv())


@uninterrupted
class Comm(MPI.Comm):
    def send(self, obj: Any, dest: int, tag: int = 0) -> None:
        super().send(_Parcel(obj), dest, tag)

    def bsend(self, obj: Any, dest: int, tag: int = 0) -> None:
        super().bsend(_Parcel(obj), dest, tag)

    def ssend(self, obj: Any, dest: int, tag: int = 0) -> None:
        super().ssend(_Parcel(obj), dest, tag)

    def isend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        return Request(super().isend(_Parcel(obj), dest, tag))

    def ibsend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        return Request(super().ibsend(_Parcel(obj), dest, tag))

    def issend(self, obj: Any, dest: int, tag: int = 0) -> Request:
        return Request(super().issend(_Parcel(obj), dest, tag))

    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        return Request(super().irecv(None, source, tag))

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
        return super().sendrecv(_Parcel(sendobj), dest, sendtag, None, source, recvtag, status)

    def mprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message:
        return Message(super().mprobe(source, tag, status))

    def improbe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message | None:
        message = super().improbe(source, tag, status)
        return None if message is None else Message(message)

    def bcast(self, obj: Any, root: int = 0) -> Any:
        return super().bcast(_Parcel(obj), root)

    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None:
        return super().gather(_Parcel(sendobj), root)

    def scatter(self, sendobj: Iterable[Any] | None, root: int = 0) -> Any:
        is_root = root == (ROOT if self.Is_inter() else self.Get_rank())
        return super().scatter(_parcels(sendobj) if is_root else None, root)

    def allgather(self, sendobj: Any) -> list[Any]:
        return super().allgather(_Parcel(sendobj))

    def alltoall(self, sendobj: Iterable[Any] | None) -> list[Any]:
        return super().alltoall(_parcels(sendobj))


class Intracomm(Comm, MPI.Intracomm):
    pass


class Intercomm(Comm, MPI.Intercomm):
    pass
