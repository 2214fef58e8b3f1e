"""From the arguments of a buffer collective to an execution, for its blocking, non-blocking or persistent form."""

from collections.abc import Sequence
from typing import Any

from tagwire import _constants as c
from tagwire._collectives import objects, selection
from tagwire._collectives.execution import Execution
from tagwire._datatypes import arguments, specs
from tagwire._datatypes.markers import IN_PLACE
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BufSpec
from tagwire._native import buffers
from tagwire._native.arithmetic import Reduction
from tagwire._ops import collectives, inter_collectives
from tagwire.mpi._comm import inter_plans
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data import op as operations
from tagwire.mpi._data.op import Op


def _own(comm: CommState, spec: BufSpec, writable: bool, may_be_in_place: bool = True) -> Region | None:
    """This rank's own block, or None for IN_PLACE."""
    if not specs.is_in_place(spec):
        return specs.resolve(spec, writable)
    if may_be_in_place:
        return None
    if spec is None:
        raise TypeError("expected a buffer: only the root may pass None, which stands for IN_PLACE")
    raise comm.error(c.ERR_ARG, "only the root may pass IN_PLACE")


def _equal_blocks(comm: CommState, spec: BufSpec, writable: bool) -> Region:
    if spec is IN_PLACE:
        raise comm.error(c.ERR_ARG, "IN_PLACE stands for this rank's own block, not for the buffer of all blocks")
    return specs.resolve(spec, writable, comm.core.size)


def _unless_same(send: Region | None, recv: Region) -> Region | None:
    """MPI forbids one buffer for both, but programs give it. Other collectives get it right without being told."""
    if send is None or send.strided or recv.strided or send.nbytes != recv.nbytes:
        return send
    return None if send.address == recv.address else send  # type: ignore[attr-defined]


def barrier(comm: CommState) -> Execution:
    return collectives.barrier(comm.core)


def bcast(comm: CommState, buf: BufSpec, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.bcast(comm, buf, root)
    rank = comm.root(root)
    return collectives.bcast(comm.core, specs.resolve(buf, rank != comm.core.rank), rank)


def gather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.gather(comm, sendbuf, recvbuf, root)
    rank = comm.root(root)
    is_root = rank == comm.core.rank
    send, recv = _own(comm, sendbuf, False, is_root), _equal_blocks(comm, recvbuf, True) if is_root else None
    return collectives.gather(comm.core, send, recv, rank)


def gatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.gatherv(comm, sendbuf, recvbuf, root)
    rank = comm.root(root)
    is_root = rank == comm.core.rank
    blocks = specs.resolve_blocks(recvbuf, True, comm.core.size) if is_root else None
    return collectives.gatherv(comm.core, _own(comm, sendbuf, False, is_root), blocks, rank)


def scatter(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.scatter(comm, sendbuf, recvbuf, root)
    rank = comm.root(root)
    is_root = rank == comm.core.rank
    send, recv = _equal_blocks(comm, sendbuf, False) if is_root else None, _own(comm, recvbuf, True, is_root)
    return collectives.scatter(comm.core, send, recv, rank)


def scatterv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.scatterv(comm, sendbuf, recvbuf, root)
    rank = comm.root(root)
    is_root = rank == comm.core.rank
    blocks = specs.resolve_blocks(sendbuf, False, comm.core.size) if is_root else None
    return collectives.scatterv(comm.core, blocks, _own(comm, recvbuf, True, is_root), rank)


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    if comm.is_inter:
        return inter_plans.allgather(comm, sendbuf, recvbuf)
    send = _own(comm, sendbuf, False)
    return collectives.allgather(comm.core, send, _equal_blocks(comm, recvbuf, True))


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    if comm.is_inter:
        return inter_plans.allgatherv(comm, sendbuf, recvbuf)
    send = _own(comm, sendbuf, False)
    return collectives.allgatherv(comm.core, send, specs.resolve_blocks(recvbuf, True, comm.core.size))


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    if comm.is_inter:
        return inter_plans.alltoall(comm, sendbuf, recvbuf)
    send = None if specs.is_in_place(sendbuf) else _equal_blocks(comm, sendbuf, False)
    recv = _equal_blocks(comm, recvbuf, True)
    return collectives.alltoall(comm.core, _unless_same(send, recv), recv)


def alltoallv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    if comm.is_inter:
        return inter_plans.alltoallv(comm, sendbuf, recvbuf)
    send = None if specs.is_in_place(sendbuf) else specs.resolve_blocks(sendbuf, False, comm.core.size)
    return collectives.alltoallv(comm.core, send, specs.resolve_blocks(recvbuf, True, comm.core.size))


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    if comm.is_inter:
        return inter_plans.alltoallw(comm, sendbuf, recvbuf)
    send = None if specs.is_in_place(sendbuf) else specs.resolve_typed_blocks(sendbuf, False, comm.core.size)
    return collectives.alltoallv(comm.core, send, specs.resolve_typed_blocks(recvbuf, True, comm.core.size))


def _how(op: Op, items: Region) -> Reduction:
    return operations.live(op).reduction(items.datatype)


def _operand(sendbuf: BufSpec, recv: Region, count: int) -> Region | None:
    if specs.is_in_place(sendbuf):
        return None
    send = specs.resolve(sendbuf, False)
    operations.check_alike(send, recv, count)
    return send


def reduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op, root: int) -> Execution:
    if comm.is_inter:
        return inter_plans.reduce(comm, sendbuf, recvbuf, op, root)
    rank = comm.root(root)
    if rank == comm.core.rank:
        recv = specs.resolve(recvbuf, True)
        return collectives.reduce(comm.core, _operand(sendbuf, recv, recv.count), recv, _how(op, recv), rank)
    if specs.is_in_place(sendbuf):
        raise comm.error(c.ERR_ARG, "only the root may pass IN_PLACE")
    send = specs.resolve(sendbuf, False)
    return collectives.reduce(comm.core, send, None, _how(op, send), rank)


def allreduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Execution:
    if comm.is_inter:
        return inter_plans.allreduce(comm, sendbuf, recvbuf, op)
    recv = specs.resolve(recvbuf, True)
    return collectives.allreduce(comm.core, _operand(sendbuf, recv, recv.count), recv, _how(op, recv))


def scan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Execution:
    comm.require_intra("a scan")
    recv = specs.resolve(recvbuf, True)
    return collectives.scan(comm.core, _operand(sendbuf, recv, recv.count), recv, _how(op, recv))


def exscan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Execution:
    comm.require_intra("a scan")
    recv = specs.resolve(recvbuf, True)
    return collectives.exscan(comm.core, _unless_same(_operand(sendbuf, recv, recv.count), recv), recv, _how(op, recv))


def reduce_scatter_block(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Execution:
    size = comm.size
    if _scatters_in_place(comm, sendbuf):
        recv = specs.resolve(recvbuf, True, size)
        return collectives.reduce_scatter(comm.core, None, recv, [recv.nbytes // size] * size, _how(op, recv))
    send, recv = specs.resolve(sendbuf, False, size), specs.resolve(recvbuf, True)
    operations.check_alike(send, recv, recv.count * size)
    return _reduce_scatter(comm, send, recv, [recv.nbytes] * size, op)


def reduce_scatter(
    comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None, op: Op
) -> Execution:
    """The caller holds signal handlers back, as there may be two collectives."""
    recv, in_place = specs.resolve(recvbuf, True), _scatters_in_place(comm, sendbuf)
    if recvcounts is None:
        if in_place:
            raise TypeError("Reduce_scatter needs recvcounts with IN_PLACE")
        recvcounts = _everyones(comm, recv.count)
    counts, total = arguments.integers(recvcounts, comm.size), 0
    for count in counts:
        if count < 0:
            raise comm.error(c.ERR_COUNT, f"recvcounts has a negative count: {counts}")
        total += count
    needed = total if in_place else counts[comm.rank]
    if recv.count != needed:
        raise ValueError(f"mismatch in receive count {recv.count} and the {needed} that recvcounts asks for")
    send, lengths = _operand(sendbuf, recv, total), [count * recv.datatype.layout.size for count in counts]
    return _reduce_scatter(comm, send, recv, lengths, op)


def _scatters_in_place(comm: CommState, sendbuf: BufSpec) -> bool:
    in_place = specs.is_in_place(sendbuf)
    if in_place and comm.is_inter:
        raise inter_plans.not_in_place(comm, c.ERR_BUFFER)
    return in_place


def _reduce_scatter(comm: CommState, send: Region | None, recv: Region, lengths: list[int], op: Op) -> Execution:
    if comm.is_inter and send is not None:
        return inter_collectives.reduce_scatter(comm.core, send, recv, lengths, _how(op, recv))
    return collectives.reduce_scatter(comm.core, send, recv, lengths, _how(op, recv))


def _everyones(comm: CommState, count: int) -> list[int]:
    """A call that was interrupted after this first collective does not make it again."""
    if comm.core.is_interrupted("reduce_scatter") and comm.gathered_counts:
        return comm.gathered_counts
    if comm.is_inter:  # Its allgather of buffers would give the other group's.
        of_both = comm.run(objects.allgather(comm.core, count), "Reduce_scatter")
        comm.gathered_counts = of_both[comm.core.scope.first_local :][: comm.size]
    else:
        counts = memoryview(bytearray(8 * comm.core.size)).cast("q")
        counts[comm.core.rank] = count
        comm.run(collectives.allgather(comm.core, None, buffers.buffer_of(counts, True)), "Reduce_scatter")
        comm.gathered_counts = counts.tolist()
    return comm.gathered_counts


def neighbor_allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = [specs.resolve(sendbuf, False)] * len(comm.topology.destinations)
    return _among_neighbors(comm, send, _block_for_each(recvbuf, True, comm.topology.sources))


def neighbor_allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = [specs.resolve(sendbuf, False)] * len(comm.topology.destinations)
    return _among_neighbors(comm, send, specs.resolve_blocks(recvbuf, True, len(comm.topology.sources)))


def neighbor_alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = _block_for_each(sendbuf, False, comm.topology.destinations)
    return _among_neighbors(comm, send, _block_for_each(recvbuf, True, comm.topology.sources))


def neighbor_alltoallv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = specs.resolve_blocks(sendbuf, False, len(comm.topology.destinations))
    return _among_neighbors(comm, send, specs.resolve_blocks(recvbuf, True, len(comm.topology.sources)))


def neighbor_alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Execution:
    send = specs.resolve_typed_blocks(sendbuf, False, len(comm.topology.destinations))
    return _among_neighbors(comm, send, specs.resolve_typed_blocks(recvbuf, True, len(comm.topology.sources)))


def _block_for_each(spec: BufSpec, writable: bool, edges: list[int]) -> list[Any]:
    return collectives.equal_blocks(specs.resolve(spec, writable, len(edges)), len(edges)) if edges else []


def _among_neighbors(comm: CommState, send: list[Any], recv: list[Any]) -> Execution:
    topology = comm.topology
    if topology.schedule is None:
        topology.schedule = selection.plan_neighbors(comm.core, topology.sends(), topology.sources)
    return collectives.neighbor_exchange(comm.core, topology.schedule, send, recv)
