from collections.abc import Callable
from typing import Any

from tagwire.mpi._data.op import Op
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._requests.endings import Ending
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status
from tagwire.runtime.channel import Channel

class StatusFields:
    source: int
    tag: int
    error: int
    cancelled: bool
    count: int
    """The message's size in bytes."""
    def _fill_(self, source: int, tag: int, nbytes: int) -> None: ...
    def tomemory(self) -> memoryview: ...

class MpiDirect:
    _channel_: Channel | None
    def Send(self, buf: BufSpec, dest: int, tag: int = 0) -> None: ...
    def Recv(self, buf: BufSpec, source: int = ..., tag: int = ..., status: Status | None = None) -> None: ...
    def Sendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ...,
        recvtag: int = ...,
        status: Status | None = None,
    ) -> None: ...
    def Isend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request: ...
    def Irecv(self, buf: BufSpec, source: int = ..., tag: int = ...) -> Request: ...
    def send(self, obj: Any, dest: int, tag: int = 0) -> None: ...
    def recv(self, buf: Any = None, source: int = ..., tag: int = ..., status: Status | None = None) -> Any: ...
    def Barrier(self) -> None: ...
    def Bcast(self, buf: BufSpec, root: int = 0) -> None: ...
    def Allreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = ...) -> None: ...
    def Reduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = ..., root: int = 0) -> None: ...

def use_default_pickle(default: bool) -> None: ...
def introduce(
    in_place: object, default_op: Op, datatype_class: type, request_maker: Callable[..., Request], received: Ending
) -> None:
    """Hands over what this module cannot import, because it is defined on top of it."""
