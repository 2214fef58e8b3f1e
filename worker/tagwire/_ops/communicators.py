# cython: annotation_typing=True
"""Making communicators from a communicator."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tagwire._collectives import call as calls
from tagwire._collectives import payloads
from tagwire._collectives.execution import Execution
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT
from tagwire._ops import collectives, intercomms
from tagwire._progress.communicator import Communicator

CODEC = DEFAULT


def meeting(comm: Communicator, operation: str) -> Execution:
    """A barrier that counts as making a communicator, for `copy_of` or `subset` to follow.

    Nothing has to be agreed. But every MPI library makes the ranks wait for each other here, and programs rely on it:
    FEniCSx has nothing else between two rounds of messages that share a tag.
    """
    execution = collectives.barrier(comm)
    execution.name = operation
    return execution


def dup(comm: Communicator) -> Communicator:
    """Without a meeting."""
    comm.begin_collective("dup")
    return copy_of(comm)


def copy_of(comm: Communicator) -> Communicator:
    return comm.derive(comm.members, comm.tag_of_collective(comm.collectives), comm.first_group)


def subset(comm: Communicator, members: Sequence[int]) -> Communicator | None:
    """Of these world ranks, or None if this is not one of them."""
    key = comm.tag_of_collective(comm.collectives)
    return comm.derive(members, key) if comm.members[comm.rank] in members else None


def part_of(comm: Communicator, members: Sequence[int], key: object) -> Communicator | None:
    """Of these members, this rank among them. None if that leaves a group of an inter-communicator empty."""
    return intercomms.part_of(comm, members, key) if comm.first_group else comm.derive(members, key)


def split(comm: Communicator, color: Hashable | None, key: Any) -> Steps[Communicator | None]:
    """The ranks of equal `color`, ordered by `key` and then by rank. None for a rank whose color is None."""
    own = CODEC.pack((color, key))
    if not (type(color) is type(key) is int or CODEC.copy(own) == (color, key)):
        raise ValueError(f"rank {comm.rank}: split needs a color and key that equal their copies: {color!r}, {key!r}")
    call = calls.begin(comm, "split")
    choices = yield from payloads.allgather(call, own)
    if color is None:
        return None
    alike = []
    for rank, payload in enumerate(choices):
        its_color, its_key = CODEC.copy(payload)
        if its_color == color:
            alike.append((its_key, rank))
    alike.sort()
    return part_of(comm, [comm.members[rank] for _, rank in alike], call.tag)
