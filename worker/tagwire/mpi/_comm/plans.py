"""From the arguments of a buffer collective to its algorithm and the memory that it works on.

A plan is checked when it is made, and can be run many times: the blocking, non-blocking and persistent forms share it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tagwire import _constants as c
from tagwire._collectives import blocking, buffers, reductions
from tagwire._collectives.schedule import Remainder, Schedule
from tagwire._datatypes import specs
from tagwire._datatypes.arguments import integers
from tagwire._datatypes.markers import IN_PLACE
from tagwire._datatypes.regions import Region
from tagwire._datatypes.specs import BufSpec, resolve_blocks, resolve_typed_blocks
from tagwire._native import handles
from tagwire._native.buffers import Exported
from tagwire._progress.communicator import Communicator
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.op import Op, OpState, check_alike
from tagwire.mpi._data.reducers import packed, write_back
from tagwire_common.errors import Error

Plan = tuple[Any, ...]
"""An algorithm, and its arguments after the communicator: what it sends, what it fills, and any others."""
Algorithm = Callable[..., Remainder]
Copies = list[tuple[Exported, memoryview]]


def run(comm: CommState, plan: Plan, call: str) -> None:
    results: Copies = []
    send, recv, rest = _flat(plan[1], None, True), _flat(plan[2], results, True), plan[3:]
    how = None
    for argument in rest:
        how = argument if type(argument) is reductions.Reduction else how
    epilogue = partial(_unpack, results) if results else None
    try:
        blocking.run_on_buffers(comm.core, call, plan[0], send, recv, rest, how, epilogue)
    except Error as cause:
        raise comm.translate(cause) from None


def schedule(comm: CommState, plan: Plan) -> Schedule[None]:
    results: Copies = []
    yield from plan[0](comm.core, _flat(plan[1], None, False), _flat(plan[2], results, False), *plan[3:]) or ()
    _unpack(results)


def _flat(argument: Any, copies: Copies | None, is_blocking: bool) -> Any:
    """Algorithms take runs of bytes. Receive buffers are packed too: they may be the input, or be filled in part."""
    if type(argument) is list:
        return [_flat(item, copies, is_blocking) for item in argument]
    if not isinstance(argument, Exported):
        return argument
    items = argument
    if is_blocking and not items.strided:  # The call borrows it, and no later one will.
        return items
    data = packed(items)
    if items.strided and copies is not None:
        copies.append((items, data))
    return data


def _unpack(results: Copies, _: object = None) -> None:
    for items, data in results:
        write_back(items, data)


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


def barrier(comm: CommState) -> Plan:
    return buffers.barrier, None, None


def bcast(comm: CommState, buf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    if root == comm.core.rank:
        return _bcast, specs.resolve(buf, False), None, root
    return _bcast, None, specs.resolve(buf, True), root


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
    blocks = resolve_blocks(recvbuf, True, comm.core.size) if is_root else None
    return buffers.gatherv, _own(comm, sendbuf, False, is_root), blocks, root


def scatter(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    send, recv = _equal_blocks(comm, sendbuf, False) if is_root else None, _own(comm, recvbuf, True, is_root)
    return buffers.scatter, send, recv, root


def scatterv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, root: int) -> Plan:
    root = comm.root(root)
    is_root = root == comm.core.rank
    blocks = resolve_blocks(sendbuf, False, comm.core.size) if is_root else None
    return buffers.scatterv, blocks, _own(comm, recvbuf, True, is_root), root


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    send, recv = _own(comm, sendbuf, False), _equal_blocks(comm, recvbuf, True)
    return buffers.allgather, send, recv


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    return buffers.allgatherv, _own(comm, sendbuf, False), resolve_blocks(recvbuf, True, comm.core.size)


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    send = None if specs.is_in_place(sendbuf) else _equal_blocks(comm, sendbuf, False)
    recv = _equal_blocks(comm, recvbuf, True)
    return buffers.alltoall, send, recv


def alltoallv(
    comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, parse: Callable[..., list[Region]] = resolve_blocks
) -> Plan:
    size = comm.core.size
    return (
        buffers.alltoallv,
        None if specs.is_in_place(sendbuf) else parse(sendbuf, False, size),
        parse(recvbuf, True, size),
    )


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    return alltoallv(comm, sendbuf, recvbuf, resolve_typed_blocks)


def _how(op: Op, items: Region) -> reductions.Reduction:
    state = handles.state_of(op)
    return (state if type(state) is OpState else Op._state_of_(op)).reduction(items.datatype)


def _operand(sendbuf: BufSpec, recv: Region, count: int) -> Region | None:
    if specs.is_in_place(sendbuf):
        return None
    send = specs.resolve(sendbuf, False)
    check_alike(send, recv, count)
    return send


def _reduction(algorithm: Algorithm, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    recv = specs.resolve(recvbuf, True)
    return algorithm, _operand(sendbuf, recv, recv.count), recv, _how(op, recv)


def reduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op, root: int) -> Plan:
    root = comm.root(root)
    if root == comm.core.rank:
        return *_reduction(reductions.reduce, sendbuf, recvbuf, op), root
    if specs.is_in_place(sendbuf):
        raise comm.error(c.ERR_ARG, "only the root may pass IN_PLACE")
    send = specs.resolve(sendbuf, False)
    return reductions.reduce, send, None, _how(op, send), root


def allreduce(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.allreduce, sendbuf, recvbuf, op)


def scan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.scan, sendbuf, recvbuf, op)


def exscan(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    return _reduction(reductions.exscan, sendbuf, recvbuf, op)


def reduce_scatter_block(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, op: Op) -> Plan:
    size = comm.core.size
    if specs.is_in_place(sendbuf):
        recv = specs.resolve(recvbuf, True, size)
        return _scattering(None, recv, [recv.count // size] * size, op)
    send, recv = specs.resolve(sendbuf, False, size), specs.resolve(recvbuf, True)
    check_alike(send, recv, recv.count * size)
    return _scattering(send, recv, [recv.count] * size, op)


def reduce_scatter(
    comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec, recvcounts: Sequence[int] | None, op: Op
) -> Plan:
    recv, size, in_place = specs.resolve(recvbuf, True), comm.core.size, specs.is_in_place(sendbuf)
    if recvcounts is None:
        if in_place:
            raise TypeError("Reduce_scatter needs recvcounts with IN_PLACE")
        recvcounts = _everyones(comm, recv.count)
    counts = integers(recvcounts, size)
    if min(counts) < 0:
        raise comm.error(c.ERR_COUNT, f"recvcounts has a negative count: {counts}")
    needed = sum(counts) if in_place else counts[comm.core.rank]
    if recv.count != needed:
        raise ValueError(f"mismatch in receive count {recv.count} and the {needed} that recvcounts asks for")
    return _scattering(_operand(sendbuf, recv, sum(counts)), recv, counts, op)


def _everyones(comm: CommState, count: int) -> list[int]:
    """A call that was interrupted after this first collective does not make it again."""
    if not comm.core.is_interrupted("reduce_scatter") or not comm.gathered_counts:
        counts = memoryview(bytearray(8 * comm.core.size))
        counts.cast("q")[comm.core.rank] = count
        run(comm, (buffers.allgather, None, counts), "Reduce_scatter")
        comm.gathered_counts = counts.cast("q").tolist()
    return comm.gathered_counts


def _scattering(send: Region | None, recv: Region, counts: list[int], op: Op) -> Plan:
    how = _how(op, recv)
    values_per_item = recv.datatype.layout.size // how.itemsize
    return reductions.reduce_scatter, send, recv, [count * values_per_item for count in counts], how
