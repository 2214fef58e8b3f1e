"""Making communicators, agreeing, and Reduce_scatter, whose counts depend on the rank."""

from collections.abc import Callable
from typing import Any

from tagwire._datatypes.markers import IN_PLACE
from tagwire._datatypes.pointers import bytes_from, pointer_to
from tagwire._libmpi import memory
from tagwire.mpi import _names as MPI
from tagwire.mpi._comm import recovery

Method = Callable[..., Any]


def inherit(create: Method, parent: MPI.Comm, *arguments: Any) -> Any:
    """In C a new communicator has its parent's error handler, whatever `mpi4py.rc.errors` says."""
    result = create(parent, *arguments)
    _adopt(parent, result[0] if type(result) is tuple else result)
    return result


def _adopt(parent: MPI.Comm, child: MPI.Comm) -> None:
    if child:
        errhandler = parent.Get_errhandler()
        child.Set_errhandler(errhandler)
        errhandler.Free()


def remote_size(comm: Any) -> int:
    """MPICH answers for an intra-communicator too."""
    return MPI.Intercomm.Get_remote_size(comm)


def reduce_scatter(
    method: Method, comm: MPI.Comm, send: int, recv: int, array: tuple[int, bool], datatype: MPI.Datatype, *rest: Any
) -> Any:
    counts, number = memory.integers(array[0], comm.Get_size(), array[1]), datatype.toint()
    received = sum(counts) if send == IN_PLACE else counts[comm.Get_rank()]
    return method(comm, pointer_to(send, sum(counts), number), pointer_to(recv, received, number), counts, *rest)


def spawn(
    method: Method, comm: MPI.Comm, command: int, arguments: int, count: int, info: int, root: int, errcodes: int
) -> Any:
    codes: list[int] = []
    given: Any = "", None, 0, MPI.INFO_NULL  # Only the root's count.
    if comm.Get_rank() == root:
        given = memory.text(command), memory.texts(arguments), count, MPI.Info.fromint(info)
    try:
        return inherit(method, comm, *given, root, codes)
    finally:
        memory.put_integers(errcodes, codes if errcodes else [])


def spawn_many(
    method: Method,
    comm: MPI.Comm,
    count: int,
    commands: int,
    arguments: int,
    counts: int,
    infos: int,
    root: int,
    errcodes: int,
) -> Any:
    codes: list[list[int]] = []
    given: Any = [], None, None, MPI.INFO_NULL
    if comm.Get_rank() == root:
        lists = [memory.texts(each) for each in memory.integers(arguments, count, True)] if arguments else None
        hints = [MPI.Info.fromint(each) for each in memory.integers(infos, count)]
        given = memory.texts(commands, count), lists, memory.integers(counts, count), hints
    try:
        return inherit(method, comm, *given, root, codes)
    finally:
        memory.put_integers(errcodes, [code for each in codes for code in each] if errcodes else [])


def acknowledged(comm: MPI.Comm) -> MPI.Group:
    failed = comm.Get_failed()
    try:
        return failed.Incl(range(comm.Ack_failed(0)))
    finally:
        failed.free()


def start_agreement(comm: MPI.Comm, flag: int) -> MPI.Request:
    return comm.Iagree(bytes_from(flag, 4).cast("i"))


def start_shrinking(comm: MPI.Comm, address: int) -> MPI.Request:
    def store(shrunk: MPI.Comm) -> None:
        _adopt(comm, shrunk)
        memory.put_integers(address, [shrunk.toint()])

    memory.put_integers(address, [MPI.COMM_NULL.toint()])
    return recovery.start_shrink(comm, store)
