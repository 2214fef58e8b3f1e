"""Making communicators from a communicator."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from tagwire._collectives.call import Call
from tagwire._collectives.patterns import allgather_payloads
from tagwire._collectives.schedule import Schedule
from tagwire._datatypes.pickles import DEFAULT

if TYPE_CHECKING:
    from tagwire._progress.communicator import Communicator


def dup(comm: Communicator) -> Communicator:
    return comm.derive(comm.members, comm.begin_collective("dup"))


def split(comm: Communicator, color: Hashable | None, key: float) -> Schedule[Communicator | None]:
    """The ranks of equal `color`, ordered by `key` and then by rank. None for a rank whose color is None."""
    own = DEFAULT.pack((color, key))
    if DEFAULT.copy(own) != (color, key):
        raise ValueError(f"rank {comm.rank}: split needs a color and key that equal their copies: {color!r}, {key!r}")
    call = Call(comm, "split")
    choices = [DEFAULT.copy(payload) for payload in (yield from allgather_payloads(call, own))]
    if color is None:
        return None
    alike = sorted((its_key, rank) for rank, (its_color, its_key) in enumerate(choices) if its_color == color)
    return comm.derive([comm.members[rank] for _, rank in alike], call.tag)
