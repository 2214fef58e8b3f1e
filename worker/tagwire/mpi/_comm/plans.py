"""From the arguments of a buffer collective to its algorithm and the memory that it works on.

A plan is checked when it is made, and can be run many times: the blocking, non-blocking and persistent forms share it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tagwire._collectives import blocking, buffers, reductions
from tagwire._progress.communicator import Communicator
from tagwire.mpi import _constants as c
from tagwire.mpi._arguments import integers
from tagwire.mpi._comm.state import CommState, Schedule
from tagwire.mpi._data.memory import IN_PLACE
from tagwire.mpi._data.op import Op, check_alike
from tagwire.mpi._data.regions import Region, Scattered
from tagwire.mpi._data.specs import BufSpec, Items, blocks_of, is_in_place, items_of, region_of, typed_blocks_of
from tagwire_common.errors import Error

Plan = tuple[Any, ...]
"""An algorithm, and its arguments after the communicator: what it sends, what it fills, and any others."""
Algorithm = Callable[..., Schedule[None]]
Unpackings = list[tuple[Scattered, memoryview]]


def run(comm: CommState, plan: Plan, call: str) -> None:
    results: Unpackings = []
    send, recv, rest = _flat(plan[1], []), _flat(plan[2], results), plan[3:]
    how = next((each for each in rest if type(each) is reductions.Reduction), None)
    epilogue = (lambda _: _unpack(results)) if results else None
    try:
        blocking.run_on_buffers(comm.core, call, plan[0], send, recv, rest, how, epilogue)
    except Error as cause:
        raise comm.translate(cause) from None


def schedule(comm: CommState, plan: Plan) -> Schedule[None]:
    results: Unpackings = []
    running: Schedule[None] = plan[0](comm.core, _flat(plan[1], []), _flat(plan[2], results), *plan[3:])
    return _then_unpack(running, results) if results else running


def _flat(argument: Any, packed: Unpackings) -> Any:
    """Receive buffers are packed too, since they may be the input or be filled only in part."""
    if type(argument) is list:
        return [_flat(item, packed) if type(item) is Scattered else item for item in argument]
    if type(argument) is not Scattered:
        return argument
    packed.append((argument, argument.pack()))
    return packed[-1][1]


def _then_unpack(running: Schedule[None], results: Unpackings) -> Schedule[None]:
    yield from running
    _unpack(results)


def _unpack(results: Unpackings) -> None:
    for region, copy in results:
        region.unpack(copy)


def _own(comm: CommState, spec: BufSpec, writable: bool, may_be_in_place: bool = True) -> Region | None:
    """This rank's own block, or None for IN_PLACE."""
    if not is_in_place(spec):
        return region_of(spec, writable)
    if may_be_in_place:
        return None
    if spec is None:
        raise TypeError("expected a buffer: only the root may pass None, which stands for IN_PLACE")
    raise comm.error(c.ERR_ARG, "only the root may pass IN_PLACE")


def _equal_blocks(comm: CommState, spec: BufSpec, writable: bool) -> Region:
    if spec is IN_PLACE:
        raise comm.error(c.ERR_ARG, "IN_PLACE stands for this rank's own block, not for the buffer of all blocks")
    return items_of(spec, writable, comm.core.size).region


def barrier(comm: CommState) -> Plan:
    return _barrier, None, None


def _barrier(core: Communicator, send: None, recv: None) -> Schedule[None]:
    return buffers.barrier(core)


def bcast(comm: CommState, buf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    if root == comm.core.rank:
        return _bcast, region_of(buf, False), None, root
    return _bcast, None, region_of(buf, True), root


def _bcast(core: Communicator, send: Any, recv: Any, root: int) -> Schedule[None]:
    return buffers.bcast(core, recv if send is None else send, root)


def gather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    send, recv = _own(comm, sendbuf, False, is_root), _equal_blocks(comm, recvbuf, True) if is_root else None
    return buffers.gather, send, recv, root


def gatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    blocks = blocks_of(recvbuf, True, comm.core.size) if is_root else None
    return buffers.gatherv, _own(comm, sendbuf, False, is_root), blocks, root


def scatter(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    send, recv = _equal_blocks(comm, sendbuf, False) if is_root else None, _own(comm, recvbuf, True, is_root)
    return buffers.scatter, send, recv, root


def scatterv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    blocks = blocks_of(sendbuf, False, comm.core.size) if is_root else None
    return buffers.scatterv, blocks, _own(comm, recvbuf, True, is_root), root


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    send, recv = _own(comm, sendbuf, False), _equal_blocks(comm, recvbuf, True)
    return buffers.allgather, send, recv


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    return buffers.allgatherv, _own(comm, sendbuf, False), blocks_of(recvbuf, True, comm.core.size)


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    send = None if is_in_place(sendbuf) else _equal_blocks(comm, sendbuf, False)
    recv = _equal_blocks(comm, recvbuf, True)
    return buffers.alltoall, send, recv


def alltoallv(
    comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, parse: Callable[..., list[Region]] = blocks_of
) -> Plan:
    size = comm.core.size
    return buffers.alltoallv, None if is_in_place(sendbuf) else parse(sendbuf, False, size), parse(recvbuf, True, size)


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    return alltoallv(comm, sendbuf, recvbuf, typed_blocks_of)


def _how(op: Op, items: Items) -> reductions.Reduction:
    how: reductions.Reduction = Op._expect_(op)._reduction_(items.datatype)
    return how


def _operand(sendbuf: BufSpec, recv: Items, count: int) -> Region | None:
    if is_in_place(sendbuf):
        return None
    send = items_of(sendbuf, False)
    check_alike(send, recv, count)
    return send.region


def _reduction(algorithm: Algorithm, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    recv = items_of(recvbuf, True)
    return algorithm, _operand(sendbuf, recv, recv.length), recv.region, _how(op, recv)


def reduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op, root: int) -> Plan:
    root = comm.root(root)
    if root == comm.core.rank:
        return *_reduction(reductions.reduce, sendbuf, recvbuf, op), root
    if is_in_place(sendbuf):
        raise comm.error(c.ERR_ARG, "only the root may pass IN_PLACE")
    send = items_of(sendbuf, False)
    return reductions.reduce, send.region, None, _how(op, send), root


def allreduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.allreduce, sendbuf, recvbuf, op)


def scan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.scan, sendbuf, recvbuf, op)


def exscan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.exscan, sendbuf, recvbuf, op)


def reduce_scatter_block(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    size = comm.core.size
    if is_in_place(sendbuf):
        send, recv = None, items_of(recvbuf, True, size)
    else:
        operand, recv = items_of(sendbuf, False, size), items_of(recvbuf, True)
        check_alike(operand, recv, recv.length)
        send = operand.region
    return _scattering(send, recv, [recv.length] * size, op)


def reduce_scatter(
    comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None, op: Op
) -> Plan:
    recv, size, in_place = items_of(recvbuf, True), comm.core.size, is_in_place(sendbuf)
    if recvcounts is None:
        if in_place:
            raise TypeError("Reduce_scatter needs recvcounts with IN_PLACE")
        recvcounts = _everyones(comm, recv.length)
    counts = integers(recvcounts, size)
    if min(counts) < 0:
        raise comm.error(c.ERR_COUNT, f"recvcounts has a negative count: {counts}")
    needed = sum(counts) if in_place else counts[comm.core.rank]
    if recv.length != needed:
        raise ValueError(f"mismatch in receive count {recv.length} and the {needed} that recvcounts asks for")
    return _scattering(_operand(sendbuf, recv, sum(counts)), recv, counts, op)


def _everyones(comm: CommState, count: int) -> list[int]:
    """A call that was interrupted after this first collective does not make it again."""
    if not comm.core.is_interrupted("reduce_scatter") or not comm.gathered_counts:
        counts = memoryview(bytearray(8 * comm.core.size))
        counts.cast("q")[comm.core.rank] = count
        run(comm, (buffers.allgather, None, counts), "Reduce_scatter")
        comm.gathered_counts = counts.cast("q").tolist()
    return comm.gathered_counts


def _scattering(send: Region | None, recv: Items, counts: list[int], op: Op) -> Plan:
    how = _how(op, recv)
    values_per_item = recv.datatype.size // how.itemsize
    return reductions.reduce_scatter, send, recv.region, [count * values_per_item for count in counts], how
