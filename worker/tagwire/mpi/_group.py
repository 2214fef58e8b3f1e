"""Groups: ordered sets of the job's ranks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error
from tagwire._native import handles, states
from tagwire._rank import process
from tagwire.mpi import _handles
from tagwire.mpi._handles import Handle

if TYPE_CHECKING:
    from tagwire.mpi._session import Session

__all__ = ["GROUP_EMPTY", "GROUP_NULL", "Group"]

SEARCHED_UP_TO = 8

Ranges = Sequence[tuple[int, int, int]]


class Group(Handle[list[int]], kind="Group", invalid=c.ERR_GROUP):
    """An ordered set of processes."""

    @classmethod
    def Create_from_session_pset(cls, session: "Session", pset_name: str) -> Self:
        """Returns the group of one of a session's process sets, such as "mpi://WORLD"."""
        if not isinstance(session, Handle) or session._family_.name != "Session":
            raise TypeError(f"expected an MPI.Session, not {type(session).__name__}")
        return session._group_of_(cls, pset_name)

    def Get_size(self) -> int:
        """Returns the number of ranks in the group."""
        return len(members_of(self))

    def Get_rank(self) -> int:
        """This process's rank in the group, or UNDEFINED."""
        members, me = members_of(self), process.config().rank
        return members.index(me) if me in members else states.UNDEFINED

    size = property(Get_size)
    rank = property(Get_rank)

    def Translate_ranks(self, ranks: Sequence[int] | None = None, group: "Group | None" = None) -> list[int]:
        """What `ranks` (by default all) of this group are called in `group` (by default the world)."""
        members = members_of(self)
        others = process.world().members if group is None else members_of(group)
        places = {member: rank for rank, member in enumerate(others)}
        return [
            rank if rank == states.PROC_NULL else places.get(_member(members, rank), states.UNDEFINED)
            for rank in (range(len(members)) if ranks is None else arguments.integers(ranks))
        ]

    def Compare(self, group: "Group") -> int:
        """Returns `IDENT`, `SIMILAR` or `UNEQUAL`."""
        return compare(members_of(self), members_of(group))

    def Dup(self) -> Self:
        """Returns a copy of the group."""
        return group_of(type(self), members_of(self)[:])  # type: ignore[no-any-return]

    @classmethod
    def Union(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group, and then the others of the second."""
        first = members_of(group1)
        return group_of(cls, first + _filtered(members_of(group2), first, False))  # type: ignore[no-any-return]

    @classmethod
    def Intersection(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group that are also in the second."""
        return group_of(cls, _filtered(members_of(group1), members_of(group2), True))  # type: ignore[no-any-return]

    Intersect = Intersection

    @classmethod
    def Difference(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group that are not in the second."""
        return group_of(cls, _filtered(members_of(group1), members_of(group2), False))  # type: ignore[no-any-return]

    def Incl(self, ranks: Sequence[int]) -> Self:
        """Returns the group of these ranks, in the given order."""
        return group_of(type(self), _chosen(members_of(self), ranks))  # type: ignore[no-any-return]

    def Excl(self, ranks: Sequence[int]) -> Self:
        """Returns the group without these ranks."""
        members = members_of(self)
        return group_of(type(self), _filtered(members, _chosen(members, ranks), False))  # type: ignore[no-any-return]

    def Range_incl(self, ranks: Ranges) -> Self:
        """Takes (first, last, stride) triples, in which `last` is included."""
        return self.Incl(_expand(ranks, len(members_of(self))))

    def Range_excl(self, ranks: Ranges) -> Self:
        """Returns the group without the ranks in these (first, last, stride) ranges."""
        return self.Excl(_expand(ranks, len(members_of(self))))


def members_of(group: object) -> list[int]:
    state = handles.state_of(group)
    return state if type(state) is list else Group._state_of_(group)


def group_of(cls: Any, world_ranks: list[int]) -> Any:
    return _handles.handle_on(cls, world_ranks or members_of(GROUP_EMPTY))


def _member(members: list[int], rank: int) -> int:
    if not 0 <= arguments.small(rank) < len(members):
        raise error(c.ERR_RANK, f"a group of {len(members)} has no rank {rank}")
    return members[rank]


def _chosen(members: list[int], ranks: Sequence[int]) -> list[int]:
    chosen = [_member(members, rank) for rank in arguments.integers(ranks)]
    if len(chosen) > 1 and len(set(chosen)) < len(chosen):
        raise error(c.ERR_RANK, "a rank is listed twice")
    return chosen


def _filtered(members: list[int], others: list[int], keeps: bool) -> list[int]:
    known = others if len(others) <= SEARCHED_UP_TO else set(others)
    return [member for member in members if (member in known) == keeps]


def _expand(ranges: Ranges, size: int) -> list[int]:
    ranks: list[int] = []
    for triple in ranges:
        rank, last, stride = arguments.integers(triple, 3)
        if stride == 0 or (last - rank) * stride < 0:
            raise error(c.ERR_RANK, f"a stride of {stride} does not lead from {rank} to {last}")
        # Any more than the group has are refused anyway.
        while len(ranks) <= size and (rank <= last if stride > 0 else rank >= last):
            ranks.append(rank)
            rank += stride
    return ranks


def compare(first: Sequence[int], second: Sequence[int]) -> int:
    if first == second:
        return c.IDENT
    return c.SIMILAR if set(first) == set(second) else c.UNEQUAL


GROUP_NULL: Group = Group._define_("GROUP_NULL", None)
GROUP_EMPTY: Group = Group._define_("GROUP_EMPTY", [])
