"""The plans of the neighbourhood collectives: one block for each edge."""

from tagwire._collectives import buffers
from tagwire._progress.communicator import Communicator
from tagwire.mpi._comm.plans import Plan
from tagwire.mpi._comm.state import CommState, Schedule
from tagwire.mpi._comm.topologies import Topology
from tagwire.mpi._data.regions import Region, Scattered
from tagwire.mpi._data.specs import BufSpec, blocks_of, items_of, region_of, typed_blocks_of


def _exchange(core: Communicator, out: list[memoryview], into: list[memoryview], topology: Topology) -> Schedule[None]:
    return buffers.neighbor_exchange(core, topology.addressed(out), list(zip(topology.sources, into, strict=True)))


def _degrees(comm: CommState) -> tuple[int, int]:
    return len(comm.topology.destinations), len(comm.topology.sources)


def _equal_blocks(spec: BufSpec, writable: bool, blocks: int) -> list[Region]:
    if not blocks:
        return []
    whole = items_of(spec, writable, blocks).region
    if isinstance(whole, Scattered):
        return list(whole.split(blocks))
    length = len(whole) // blocks
    return [whole[block * length : (block + 1) * length] for block in range(blocks)]


def allgather(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, [region_of(sendbuf, False)] * sends, _equal_blocks(recvbuf, True, receives), comm.topology


def allgatherv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, [region_of(sendbuf, False)] * sends, blocks_of(recvbuf, True, receives), comm.topology


def alltoall(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, _equal_blocks(sendbuf, False, sends), _equal_blocks(recvbuf, True, receives), comm.topology


def alltoallv(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, blocks_of(sendbuf, False, sends), blocks_of(recvbuf, True, receives), comm.topology


def alltoallw(comm: CommState, sendbuf: BufSpec, recvbuf: BufSpec) -> Plan:
    sends, receives = _degrees(comm)
    return _exchange, typed_blocks_of(sendbuf, False, sends), typed_blocks_of(recvbuf, True, receives), comm.topology
