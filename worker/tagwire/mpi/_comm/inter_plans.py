"""What `plans` does, for an inter-communicator. A buffer of blocks has one for each rank of the remote group.

Arguments that MPI calls insignificant are not looked at: all of them with PROC_NULL, and one of two otherwise.
"""

from tagwire import _constants as c
from tagwire._collectives.execution import Execution
from tagwire._datatypes import specs
from tagwire._datatypes.markers import IN_PLACE
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BufSpec
from tagwire._errors import MPIError
from tagwire._native import states
from tagwire._ops import inter_collectives as collectives
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data import op as operations
from tagwire.mpi._data.op import Op


def not_in_place(comm: CommState, code: int) -> MPIError:
    return comm.error(code, "IN_PLACE has no meaning on an inter-communicator, where no rank sends to itself")


def _given(comm: CommState, spec: BufSpec, code: int) -> BufSpec:
    if spec is IN_PLACE:
        raise not_in_place(comm, code)
    return spec


def _operand(comm: CommState, spec: BufSpec, writable: bool, blocks: int) -> Region:
    """A buffer of a reduction, for which MPI libraries refuse IN_PLACE with another error class."""
    return specs.resolve(_given(comm, spec, c.ERR_BUFFER), writable, blocks)


def _own(comm: CommState, spec: BufSpec, writable: bool) -> Region:
    return specs.resolve(_given(comm, spec, c.ERR_ARG), writable)


def _equal_blocks(comm: CommState, spec: BufSpec, writable: bool) -> Region:
    return specs.resolve(_given(comm, spec, c.ERR_ARG), writable, comm.peer_count)


def _blocks(comm: CommState, spec: BufSpec, writable: bool) -> list[Region]:
    return specs.resolve_blocks(_given(comm, spec, c.ERR_ARG), writable, comm.peer_count)


def bcast(comm: CommState, buf: BufSpec, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "bcast")
    return collectives.bcast(comm.core, _own(comm, buf, rank != comm.core.rank), rank)


def gather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "gather")
    data = _equal_blocks(comm, recvbuf, True) if rank == comm.core.rank else _own(comm, sendbuf, False)
    return collectives.gather(comm.core, data, rank)


def gatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "gather")
    if rank == comm.core.rank:
        return collectives.gatherv(comm.core, _blocks(comm, recvbuf, True), rank)
    return collectives.gatherv(comm.core, _own(comm, sendbuf, False), rank)


def scatter(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "scatter")
    data = _equal_blocks(comm, sendbuf, False) if rank == comm.core.rank else _own(comm, recvbuf, True)
    return collectives.scatter(comm.core, data, rank)


def scatterv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "scatter")
    if rank == comm.core.rank:
        return collectives.scatterv(comm.core, _blocks(comm, sendbuf, False), rank)
    return collectives.scatterv(comm.core, _own(comm, recvbuf, True), rank)


def reduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op, root: int) -> Execution:
    rank = comm.root(root)
    if rank == states.PROC_NULL:
        return collectives.stand_by(comm.core, "reduce")
    data = _operand(comm, recvbuf, True, 1) if rank == comm.core.rank else _operand(comm, sendbuf, False, 1)
    return collectives.reduce(comm.core, data, operations.live(op).reduction(data.datatype), rank)


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    return collectives.allgather(comm.core, _own(comm, sendbuf, False), _equal_blocks(comm, recvbuf, True))


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    return collectives.allgatherv(comm.core, _own(comm, sendbuf, False), _blocks(comm, recvbuf, True))


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    return collectives.alltoall(comm.core, _equal_blocks(comm, sendbuf, False), _equal_blocks(comm, recvbuf, True))


def alltoallv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    return collectives.alltoallv(comm.core, _blocks(comm, sendbuf, False), _blocks(comm, recvbuf, True))


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = specs.resolve_typed_blocks(_given(comm, sendbuf, c.ERR_ARG), False, comm.peer_count)
    return collectives.alltoallv(comm.core, send, specs.resolve_typed_blocks(recvbuf, True, comm.peer_count))


def allreduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Execution:
    send, recv = _operand(comm, sendbuf, False, 1), _operand(comm, recvbuf, True, 1)
    operations.check_alike(send, recv, recv.count)
    return collectives.allreduce(comm.core, send, recv, operations.live(op).reduction(recv.datatype))
