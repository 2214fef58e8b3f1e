"""The plans of the neighbourhood collectives: one block for each edge."""

from tagwire._collectives import buffers
from tagwire._collectives.schedule import Schedule
from tagwire._datatypes.specs import BufSpec, resolve, resolve_blocks, resolve_typed_blocks
from tagwire._native.buffers import Exported
from tagwire._progress.communicator import Communicator
from tagwire.mpi._comm.plans import Plan
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._comm.topologies import Topology


def _exchange(core: Communicator, out: list[memoryview], into: list[memoryview], topology: Topology) -> Schedule[None]:
    return buffers.neighbor_exchange(core, topology.addressed(out), list(zip(topology.sources, into, strict=True)))


def _degrees(comm: CommState) -> tuple[int, int]:
    return len(comm.topology.destinations), len(comm.topology.sources)


def _equal_blocks(spec: BufSpec, writable: bool, blocks: int) -> list[Exported]:
    if not blocks:
        return []
    whole = resolve(spec, writable, blocks)
    each = whole.nbytes // blocks
    return [whole.window(block * each, each) for block in range(blocks)]


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, [resolve(sendbuf, False)] * sends, _equal_blocks(recvbuf, True, receives), comm.topology


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, [resolve(sendbuf, False)] * sends, resolve_blocks(recvbuf, True, receives), comm.topology


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, _equal_blocks(sendbuf, False, sends), _equal_blocks(recvbuf, True, receives), comm.topology


def alltoallv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, resolve_blocks(sendbuf, False, sends), resolve_blocks(recvbuf, True, receives), comm.topology


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return (
        _exchange,
        resolve_typed_blocks(sendbuf, False, sends),
        resolve_typed_blocks(recvbuf, True, receives),
        comm.topology,
    )
