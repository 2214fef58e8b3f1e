"""The collectives on buffers between the groups of an inter-communicator. Its barrier is the usual one.

A rooted one has a single buffer on each rank, its `data`. The `root` is a rank as the communicator counts them, and
the rest of the root's group calls `stand_by` instead.
"""

from typing import Any

from tagwire._collectives import execution, intergroup, schedules
from tagwire._collectives.execution import Execution
from tagwire._engine import collective_tags, operation
from tagwire._native import headers, states
from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer, Exported
from tagwire._ops import collectives
from tagwire._progress.communicator import Communicator

INTER_ROOT = collective_tags.INTER_ROOT
IDLE = {name: schedules.Schedule(name) for name in ("bcast", "gather", "scatter", "reduce")}


def root_in_tag(comm: Communicator, root: int) -> int:
    return INTER_ROOT + (root if root == states.PROC_NULL else comm.members[root] % (INTER_ROOT - 1))


def stand_by(comm: Communicator, name: str) -> Execution:
    """For a rank that gives PROC_NULL. It sends nothing, but counts the call."""
    return execution.execution_of(comm, IDLE[name], None, None, root_in_tag(comm, states.PROC_NULL), headers.VARIED)


def bcast(comm: Communicator, data: Buffer, root: int) -> Execution:
    return _rooted(comm, schedules.BCAST, data, comm.rank == root, data.nbytes, root, None)


def gather(comm: Communicator, data: Buffer, root: int) -> Execution:
    return _rooted(comm, schedules.GATHER, data, comm.rank != root, _block_of(comm, data, root), root, None)


def scatter(comm: Communicator, data: Buffer, root: int) -> Execution:
    return _rooted(comm, schedules.SCATTER, data, comm.rank == root, _block_of(comm, data, root), root, None)


def gatherv(comm: Communicator, data: Any, root: int) -> Execution:
    prepared = _rooted(comm, schedules.GATHERV, data, comm.rank != root, 0, root, None)
    prepared.signature = headers.VARIED
    return prepared


def scatterv(comm: Communicator, data: Any, root: int) -> Execution:
    prepared = _rooted(comm, schedules.SCATTERV, data, comm.rank == root, 0, root, None)
    prepared.signature = headers.VARIED
    return prepared


def reduce(comm: Communicator, data: Buffer, reduction: Reduction, root: int) -> Execution:
    return _rooted(comm, schedules.REDUCE, data, comm.rank != root, data.nbytes, root, reduction)


def allgather(comm: Communicator, send: Buffer, recv: Buffer) -> Execution:
    block = recv.nbytes // comm.scope.peer_count
    signature = _signature_of(comm, send.nbytes, block)
    return _relaying(_both_ways(comm, schedules.ALLGATHER, send, recv, block, signature, None))


def allgatherv(comm: Communicator, send: Buffer, recv: list[Any]) -> Execution:
    return _relaying(_both_ways(comm, schedules.ALLGATHERV, send, recv, 0, headers.VARIED, None))


def alltoall(comm: Communicator, send: Exported, recv: Exported) -> Execution:
    count = comm.scope.peer_count
    prepared = alltoallv(comm, collectives.equal_blocks(send, count), collectives.equal_blocks(recv, count))
    prepared.signature = _signature_of(comm, send.nbytes // count, recv.nbytes // count)
    return prepared


def alltoallv(comm: Communicator, send: list[Any], recv: list[Any]) -> Execution:
    return _both_ways(comm, schedules.ALLTOALLV, send, recv, 0, headers.VARIED, None)


def allreduce(comm: Communicator, send: Buffer, recv: Buffer, reduction: Reduction) -> Execution:
    return _both_ways(comm, schedules.ALLREDUCE, send, recv, recv.nbytes, headers.SIZED + recv.nbytes, reduction)


def reduce_scatter(
    comm: Communicator, send: Buffer, recv: Buffer, lengths: list[int], reduction: Reduction
) -> Execution:
    """`lengths` has the bytes of each local rank's part. The groups share only the total, so that alone is signed."""
    offsets, total = [0], 0
    for length in lengths:
        total += length
        offsets.append(total)
    mean = total // len(lengths)
    prepared = _both_ways(comm, schedules.REDUCE_SCATTER, send, recv, mean, headers.SIZED + total, reduction)
    prepared.offsets = offsets
    return prepared


def _rooted(
    comm: Communicator, form: int, data: Any, is_sent: bool, block: int, root: int, reduction: Reduction | None
) -> Execution:
    send, recv = (data, None) if is_sent else (None, data)
    prepared = execution.prepare(comm, form, send, recv, block, root, False, reduction)
    prepared.root = root_in_tag(comm, root)
    return prepared


def _both_ways(
    comm: Communicator, form: int, send: Any, recv: Any, block: int, signature: int, reduction: Reduction | None
) -> Execution:
    prepared = execution.prepare(comm, form, send, recv, block, -1, False, reduction)
    prepared.signature, prepared.has_own_block = signature, False
    return prepared


def _relaying(prepared: Execution) -> Execution:
    """A rank that passes on the remote group's blocks as well as its own may have no one type to state."""
    if prepared.sent_label != prepared.expected and prepared.schedule.algorithm is intergroup.led_allgather:
        prepared.sent_label = 0
    return prepared


def _block_of(comm: Communicator, data: Buffer, root: int) -> int:
    return data.nbytes // comm.scope.peer_count if comm.rank == root else data.nbytes


def _signature_of(comm: Communicator, sent: int, received: int) -> int:
    if comm.rank < comm.first_group:
        return operation.signature_of_pair(sent, received)
    return operation.signature_of_pair(received, sent)
