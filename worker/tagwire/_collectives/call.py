"""The ranks that take part in a collective or in one level of it, and the messages of a collective of objects."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from operator import index
from typing import Any, Self

from tagwire._collectives.trees import Node, tree_position
from tagwire._engine.operation import Operation
from tagwire._native import buffers, contents, headers
from tagwire._native.buffers import Buffer
from tagwire._progress.teams import Team

LARGEST_SMALL_GROUP = 8


class Participants:
    """Some or all of a team's ranks, numbered from 0, as this rank sees them."""

    members: tuple[int, ...] | None
    """Their ranks in the team, unless they are all of it."""

    def join(self, team: Team, root: int) -> None:
        self.team, self.root, self.members = team, root, None
        self.rank, self.size, self.boundaries = team.rank, team.size, team.boundaries

    def sibling(self) -> Self:
        """Another instance for the same collective, whose ranks `among` fills in."""
        raise NotImplementedError

    def among(self, ranks: Iterable[int], root: int = 0, boundaries: tuple[int, ...] = ()) -> Self:
        """A part of the collective, in which `ranks` are numbered from 0. So is `root`."""
        part = self.sibling()
        part.team, part.root, part.boundaries = self.team, root, boundaries
        part.members = tuple([self.in_team(rank) for rank in ranks])
        part.rank, part.size = part.members.index(self.team.rank), len(part.members)
        return part

    def in_team(self, rank: int) -> int:
        return rank if self.members is None else self.members[rank]

    def others(self) -> list[int]:
        """Every other rank, starting with the next, so that ranks do not all turn to the same one."""
        ranks = []
        for distance in range(1, self.size):
            ranks.append((self.rank + distance) % self.size)
        return ranks

    def tree_position(self) -> Node:
        if self.members is not None:
            return tree_position(self.rank, self.size, self.root, self.boundaries)
        if self.team.tree is None or self.team.tree[0] != self.root:
            self.team.tree = self.root, tree_position(self.rank, self.size, self.root, self.boundaries)
        node: Node = self.team.tree[1]
        return node

    def is_small_group(self) -> bool:
        """Whether a message from each rank to each other costs little. All ranks give the same answer."""
        return self.size <= 2 or (self.size <= LARGEST_SMALL_GROUP and self.team.shares_memory)

    def worker_of(self, rank: int) -> int:
        return bisect(self.boundaries, rank) - 1

    def local_ranks(self) -> range:
        """Those of this rank's worker."""
        worker = self.worker_of(self.rank)
        return range(self.boundaries[worker], self.boundaries[worker + 1])

    def within(self) -> Self:
        """The level within this rank's worker. Its root leads it: the collective's own root, or else the first."""
        ranks = self.local_ranks()
        return self.among(ranks, self.root - ranks.start if self.root in ranks else 0)

    def between(self) -> Self:
        """The level between the leaders. Data then crosses the network once for each worker, not for each rank."""
        leaders, root = list(self.boundaries[:-1]), self.worker_of(self.root)
        leaders[root] = self.root
        return self.among(leaders, root)


class Call(Participants):
    """One collective of objects on one rank. Its messages match no others."""

    tag: int

    def sibling(self) -> Call:
        part = Call.__new__(Call)
        part.tag = self.tag
        return part

    def send(self, payload: Any, dest: int, is_object: bool = False) -> Operation:
        data = buffers.buffer_of(payload, False)
        label = self.team.site << contents.BITS
        return self.team.send_part(data, self.in_team(dest), self.tag, headers.OBJECTS, label, is_object)

    def receive(self, source: int) -> Operation:
        """Its `buffer` will hold the message. It may wait a moment for that, so a step makes its sends first."""
        return self.team.receive_part(None, self.in_team(source), self.tag, headers.OBJECTS, 0, True)

    def receive_into(self, room: Buffer, source: int) -> Operation:
        """The message must fill the `room`."""
        return self.team.receive_part(room, self.in_team(source), self.tag, headers.OBJECTS, 0, False)


def begin(team: Team, operation: str, root: int | None = None) -> Call:
    call = Call.__new__(Call)
    call.join(team, 0 if root is None else checked_root(team, root))
    call.tag = team.begin_collective(operation, -1 if root is None else call.root, headers.OBJECTS)
    return call


def checked_root(team: Team, root: Any) -> int:
    if type(root) is not int and not hasattr(root, "__index__"):
        raise TypeError(f"rank {team.rank}: the root must be a rank's number, not {root!r}")
    if not 0 <= root < team.size:
        raise ValueError(f"rank {team.rank}: the root is {root}, but the ranks are 0 to {team.size - 1}")
    return root if type(root) is int else index(root)
