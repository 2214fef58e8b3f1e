from collections.abc import Callable
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator
from tagwire.mpi._data.op import Op
from tagwire.mpi._data.specs import BufSpec
from tagwire.mpi._requests.endings import Ending
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status

class StatusFields:
    source: int
    tag: int
    error: int
    cancelled: bool
    count: int
    """The message's size in bytes."""
    def _fill_(self, source: int, tag: int, nbytes: int) -> None: ...
    def tomemory(self) -> memoryview:
        """A live view of the fields as C integers, in the order of `py2f`."""

class MpiDirect:
    _channel_: Communicator | None
    def Get_size(self) -> int:
        """Returns the number of ranks in the communicator."""
    def Get_rank(self) -> int:
        """Returns this process's rank in the communicator, from 0."""
    @property
    def size(self) -> int:
        """The number of ranks in the communicator."""
    @property
    def rank(self) -> int:
        """This process's rank in the communicator, from 0."""
    def Send(self, buf: BufSpec, dest: int, tag: int = 0) -> None:
        """Sends a buffer, such as a NumPy array, to `dest`. A large message waits for its receive."""
    def Recv(self, buf: BufSpec, source: int = ..., tag: int = ..., status: Status | None = None) -> None:
        """Waits for a message from `source` with `tag`, and writes it into `buf`. `status` says what arrived."""
    def Sendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ...,
        recvtag: int = ...,
        status: Status | None = None,
    ) -> None:
        """Sends one buffer while it receives another, so that a ring of ranks cannot deadlock."""
    def Isend(self, buf: BufSpec, dest: int, tag: int = 0) -> Request:
        """Starts a `Send`, and returns its request. Leave `buf` unchanged until that completes."""
    def Irecv(self, buf: BufSpec, source: int = ..., tag: int = ...) -> Request:
        """Starts a `Recv`, and returns its request. `buf` is filled once that completes."""
    def send(self, obj: Any, dest: int, tag: int = 0) -> None:
        """Sends any object that can be pickled to `dest`."""
    def recv(self, buf: Any = None, source: int = ..., tag: int = ..., status: Status | None = None) -> Any:
        """Waits for an object from `source` with `tag`, and returns it."""
    def Barrier(self) -> None:
        """Returns once every rank has called it."""
    def Bcast(self, buf: BufSpec, root: int = 0) -> None:
        """Copies `root`'s buffer into `buf` on every rank."""
    def Allreduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = ...) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` on every rank."""
    def Reduce(self, sendbuf: BufSpec, recvbuf: BufSpec, op: Op = ..., root: int = 0) -> None:
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` at `root`."""
    def Gather(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Puts every rank's buffer into `recvbuf` at `root`, in the order of the ranks."""
    def Scatter(self, sendbuf: BufSpec, recvbuf: BufSpec, root: int = 0) -> None:
        """Sends each rank an equal part of `root`'s `sendbuf`."""
    def Allgather(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Puts every rank's buffer into `recvbuf` on every rank, in the order of the ranks."""
    def Alltoall(self, sendbuf: BufSpec, recvbuf: BufSpec) -> None:
        """Sends part `r` of `sendbuf` to rank `r`, and receives an equal part from each rank."""

def use_default_pickle(default: bool) -> None: ...
def introduce(in_place: object, default_op: Op, datatype_class: type, received: Ending) -> None:
    """Hands over what this module cannot import, because it is defined on top of it."""

def receive_now(
    core: Communicator,
    into: Any,
    source: int,
    tag: int,
    loader: Callable[[Any], Any] | None,
    status: Status | None,
    call: str,
    probe: Operation | None = None,
    outgoing: tuple[Any, int, int] | None = None,
) -> Any:
    """What `loader` makes of the message, or of the number of bytes that `into` has received."""
