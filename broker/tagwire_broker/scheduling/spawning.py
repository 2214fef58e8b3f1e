"""Decides what becomes of a request for more ranks: where they go, whether it waits, or why it is refused."""

from collections.abc import Mapping
from typing import NamedTuple

from tagwire_broker.scheduling import placing, rooms
from tagwire_broker.scheduling.execution import Execution
from tagwire_broker.scheduling.membership import Member
from tagwire_broker.scheduling.worlds import Waiting
from tagwire_common.limits import MAX_RANKS

PATIENCE_SECONDS = 10.0
"""How long a spawn waits for slots that the job's earlier children hold. They may be exiting just then."""
SOFT_PATIENCE_SECONDS = 1.0
"""The same, for one that could do with fewer ranks."""


class Placed(NamedTuple):
    workers: list[list[str]]
    """Of each rank of each command."""
    hosts: list[str]
    """Of all the workers that the job could use."""


def decide(
    execution: Execution, waiting: Waiting, members: Mapping[str, Member], now: float, is_settled: bool
) -> Placed | None:
    """None if it is to wait. Raises `NoRoom`. Until the broker `is_settled`, workers may still be coming back."""
    record, commands = execution.record, waiting.call.commands
    least = sum(min(command.counts) for command in commands)
    if len(record.ranks) + least > MAX_RANKS:
        raise placing.NoRoom(f"a job can have {MAX_RANKS:,} ranks in all, and has had {len(record.ranks):,}")
    asking = members[next(share.worker for share in record.shares if waiting.asker in share.ranks)]
    usable = rooms.candidates(record, members, execution.worlds.endpoints(), now)
    offered = [rooms.room_of(each, record, asking, now) for each in sorted(usable, key=lambda each: each is not asking)]
    running = [rank for rank in record.live_ranks() if record.ranks[rank].state == "running"]
    held = sum(len(part.ranks) for world, part in record.live_parts() if world.spawning)
    waited, is_elastic = execution.time(now) - waiting.since, rooms.is_elastic(record, members)
    try:
        most = MAX_RANKS - len(record.ranks)
        spare = min(record.universe_size - len(running), most) if is_elastic else most
        placed = placing.place(commands, offered, record.spec.options.slots_per_rank, spare)
    except placing.NoRoom:
        may_fit = held and not is_elastic and sum(room.free for room in offered) + held >= least
        if not is_settled or (may_fit and waited < PATIENCE_SECONDS):
            return None
        raise
    is_short = any(len(workers) < command.counts[0] for command, workers in zip(commands, placed, strict=True))
    if is_short and held and not is_elastic and waited < SOFT_PATIENCE_SECONDS:
        return None
    if not any(placed):
        raise placing.NoRoom("there is no room for another rank")
    return Placed(placed, [member.offer.host for member in usable])
