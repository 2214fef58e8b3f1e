"""Making inter-communicators, and merging their groups."""

from __future__ import annotations

from collections.abc import Sequence

from tagwire._collectives import call as calls
from tagwire._collectives import payloads
from tagwire._collectives.failures import Failure
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT
from tagwire._native import buffers, headers, states
from tagwire._ops import receives, sends
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Error

CODEC = DEFAULT
_INTRODUCTION = b"tagwire group "

Introduction = tuple[tuple[int, ...], tuple[int, int]]
"""A group's members, and its half of the key."""


def between(local: Communicator, remote: Sequence[int], key: object) -> Communicator:
    """Joins the ranks of an intra-communicator and some other job ranks, without communication.

    Both sides pass the same `key` (ints, strings, tuples), which is unique in the job. The context depends only on
    that and the two groups.
    """
    members, first_group = in_order(local.members, remote)
    return local.unrelated(members, key, first_group)


def in_order(local: Sequence[int], remote: Sequence[int]) -> tuple[tuple[int, ...], int]:
    """The members of both groups as both sides list them, and the size of the first."""
    first, second = (local, remote) if local[0] < remote[0] else (remote, local)
    return (*first, *second), len(first)


def part_of(comm: Communicator, members: Sequence[int], key: object) -> Communicator | None:
    """Each of these members stays in its group. None if either group is left empty."""
    remote = [member for member in members if comm.scope.is_peer(member)]
    if not remote:
        return None
    ordered, first_group = in_order([member for member in members if not comm.scope.is_peer(member)], remote)
    return comm.derive(ordered, key, first_group)


def meet(
    local: Communicator, leader: int, bridge: Communicator | None, remote_leader: int, tag: int
) -> Steps[tuple[tuple[int, ...], object]]:
    """The remote group and a key for `between`. Only the leader has a `bridge`, on which it reaches the other."""
    call = calls.begin(local, "create", leader)
    own: Introduction = local.members, (local.context, call.tag)
    heard: Introduction | Failure
    if bridge is None:
        heard = CODEC.unpack((yield from payloads.bcast(call, None)))
    else:
        try:
            heard = yield from _swap(bridge, remote_leader, tag, own)
        except Error as error:  # The rest of the group has no other way to learn of it.
            heard = Failure(error, leader)
        yield from payloads.bcast(call, CODEC.pack(heard))
    if isinstance(heard, Failure):
        raise heard.error
    return heard[0], tuple(sorted([own[1], heard[1]]))


def _swap(bridge: Communicator, other: int, tag: int, own: Introduction) -> Steps[Introduction]:
    data = buffers.buffer_of([_INTRODUCTION, CODEC.pack(own)], False)
    departure = sends.post(bridge, data, other, tag, states.STANDARD)
    arrival = receives.post(bridge, None, other, tag, headers.EVERY_BIT, False)
    yield [departure, arrival]
    message = bytes(arrival.buffer or b"")
    if not message.startswith(_INTRODUCTION):
        source = bridge.scope.name_of(arrival.peer)
        raise Error(f"Create_intercomm took a message of the program's from {source}: give it another tag than {tag}")
    heard: Introduction = CODEC.unpack(message.removeprefix(_INTRODUCTION))
    return heard


def merge(comm: Communicator, is_high: bool) -> Steps[Communicator | None]:
    """The group that `is_high` comes last. None, on every rank, if the ranks of a group disagree on that."""
    call = calls.begin(comm, "merge")
    votes = [bytes(vote) for vote in (yield from payloads.allgather(call, b"1" if is_high else b"0"))]
    cut = comm.first_group
    if len(set(votes[:cut])) > 1 or len(set(votes[cut:])) > 1:
        return None
    return comm.derive(comm.members[cut:] + comm.members[:cut] if votes[0] > votes[cut] else comm.members, call.tag)
