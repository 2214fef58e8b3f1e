"""The collectives on buffers. Each function returns an execution that has not begun, for any of the three forms.

None for a rank's own data means "in place". What only the root has is None elsewhere. The caller has checked the root,
that a buffer of equal blocks divides into them, and that the buffers of a reduction are alike.
"""

from typing import Any

from tagwire._collectives import execution, schedules
from tagwire._collectives.execution import Execution
from tagwire._collectives.schedules import Schedule
from tagwire._engine import operation
from tagwire._native import headers
from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer, Exported
from tagwire._progress.teams import Team

OptionalBuffer = Any


def barrier(team: Team) -> Execution:
    return _signed(execution.prepare(team, schedules.BARRIER, None, None, 0), headers.VARIED)


def bcast(team: Team, data: Buffer, root: int) -> Execution:
    is_root = team.rank == root
    return execution.prepare(
        team, schedules.BCAST, data if is_root else None, None if is_root else data, data.nbytes, root
    )


def gather(team: Team, send: OptionalBuffer, recv: OptionalBuffer, root: int) -> Execution:
    block = recv.nbytes // team.size if team.rank == root else send.nbytes
    return execution.prepare(team, schedules.GATHER, send, recv, block, root, send is None)


def scatter(team: Team, send: OptionalBuffer, recv: OptionalBuffer, root: int) -> Execution:
    block = send.nbytes // team.size if team.rank == root else recv.nbytes
    return execution.prepare(team, schedules.SCATTER, send, recv, block, root, recv is None)


def allgather(team: Team, send: Buffer | None, recv: Buffer) -> Execution:
    return execution.prepare(team, schedules.ALLGATHER, send, recv, recv.nbytes // team.size, -1, send is None)


def alltoall(team: Team, send: Exported | None, recv: Exported) -> Execution:
    block = recv.nbytes // team.size
    if send is None or send.nbytes == recv.nbytes:
        return execution.prepare(team, schedules.ALLTOALL, send, recv, block, -1, send is None)
    # It must fail as a collective, so that the other ranks hear of it.
    return _signed(alltoallv(team, equal_blocks(send, team.size), equal_blocks(recv, team.size)), headers.SIZED + block)


def gatherv(team: Team, send: Buffer | None, recv: list[Any] | None, root: int) -> Execution:
    return _signed(execution.prepare(team, schedules.GATHERV, send, recv, 0, root, send is None), headers.VARIED)


def scatterv(team: Team, send: list[Any] | None, recv: Buffer | None, root: int) -> Execution:
    return _signed(execution.prepare(team, schedules.SCATTERV, send, recv, 0, root, recv is None), headers.VARIED)


def allgatherv(team: Team, send: Buffer | None, recv: list[Any]) -> Execution:
    lengths = []
    for block in recv:
        lengths.append(block.nbytes)
    prepared = execution.prepare(team, schedules.ALLGATHERV, send, recv, _longest(recv), -1, send is None)
    return _signed(prepared, operation.signature_of_counts(lengths))


def alltoallv(team: Team, send: list[Any] | None, recv: list[Any]) -> Execution:
    longest = _longest(recv) if send is None else 0
    return _signed(execution.prepare(team, schedules.ALLTOALLV, send, recv, longest, -1, send is None), headers.VARIED)


def neighbor_exchange(team: Team, schedule: Schedule, send: list[Any], recv: list[Any]) -> Execution:
    """A block for each edge. The `schedule` is the topology's, from `selection.plan_neighbors`."""
    return execution.execution_of(team, schedule, send, recv, -1, headers.VARIED)


def reduce(team: Team, send: OptionalBuffer, recv: OptionalBuffer, reduction: Reduction, root: int) -> Execution:
    nbytes = recv.nbytes if send is None else send.nbytes
    return execution.prepare(team, schedules.REDUCE, send, recv, nbytes, root, send is None, reduction)


def allreduce(team: Team, send: Buffer | None, recv: Buffer, reduction: Reduction) -> Execution:
    return execution.prepare(team, schedules.ALLREDUCE, send, recv, recv.nbytes, -1, send is None, reduction)


def scan(team: Team, send: Buffer | None, recv: Buffer, reduction: Reduction) -> Execution:
    return execution.prepare(team, schedules.SCAN, send, recv, recv.nbytes, -1, send is None, reduction)


def exscan(team: Team, send: Buffer | None, recv: Buffer, reduction: Reduction) -> Execution:
    return execution.prepare(team, schedules.EXSCAN, send, recv, recv.nbytes, -1, send is None, reduction)


def reduce_scatter(
    team: Team, send: Buffer | None, recv: Buffer, lengths: list[int], reduction: Reduction
) -> Execution:
    """`lengths` has the bytes of each rank's part."""
    offsets, longest, total = [0], 0, 0
    for length in lengths:
        longest, total = max(longest, length), total + length
        offsets.append(total)
    prepared = execution.prepare(team, schedules.REDUCE_SCATTER, send, recv, longest, -1, send is None, reduction)
    prepared.offsets = offsets
    return _signed(prepared, operation.signature_of_counts(lengths))


def equal_blocks(whole: Exported, count: int) -> list[Exported]:
    blocks, each = [], whole.nbytes // count
    for block in range(count):
        blocks.append(whole.window(block * each, each))
    return blocks


def _longest(blocks: list[Any]) -> int:
    longest = 0
    for block in blocks:
        longest = max(longest, block.nbytes)
    return longest


def _signed(prepared: Execution, signature: int) -> Execution:
    prepared.signature = signature
    return prepared
