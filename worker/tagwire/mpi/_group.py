"""Groups: ordered sets of the job's ranks."""

from collections.abc import Iterable, Sequence
from typing import Self

from tagwire import _constants as c
from tagwire._datatypes.arguments import integers
from tagwire._errors import error
from tagwire._rank import process
from tagwire.mpi._handles import Handle
from tagwire.mpi._unsupported import lacking

__all__ = ["GROUP_EMPTY", "GROUP_NULL", "Group"]

Ranges = Sequence[tuple[int, int, int]]


@lacking("sessions", "Create_from_session_pset")
class Group(Handle[list[int]], kind="Group", invalid=c.ERR_GROUP):
    """An ordered set of processes."""

    @classmethod
    def _of_members_(cls, world_ranks: Iterable[int]) -> Self:
        return cls._of_(list(world_ranks) or GROUP_EMPTY._state_)

    def Get_size(self) -> int:
        """Returns the number of ranks in the group."""
        return len(self._live_())

    def Get_rank(self) -> int:
        """This process's rank in the group, or UNDEFINED."""
        members, me = self._live_(), process.world().rank
        return members.index(me) if me in members else c.UNDEFINED

    size = property(Get_size)
    rank = property(Get_rank)

    def Translate_ranks(self, ranks: Sequence[int] | None = None, group: "Group | None" = None) -> list[int]:
        """What `ranks` (by default all) of this group are called in `group` (by default the world)."""
        members = self._live_()
        others = process.world().members if group is None else self._state_of_(group)
        places = {member: rank for rank, member in enumerate(others)}
        return [
            rank if rank == c.PROC_NULL else places.get(self._member_(rank), c.UNDEFINED)
            for rank in (range(len(members)) if ranks is None else integers(ranks))
        ]

    def Compare(self, group: "Group") -> int:
        """Returns `IDENT`, `SIMILAR` or `UNEQUAL`."""
        return compare(self._live_(), self._state_of_(group))

    def Dup(self) -> Self:
        """Returns a copy of the group."""
        return self._of_members_(self._live_())

    @classmethod
    def Union(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group, and then the others of the second."""
        return cls._of_members_(dict.fromkeys(cls._state_of_(group1) + cls._state_of_(group2)))

    @classmethod
    def Intersection(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group that are also in the second."""
        wanted = set(cls._state_of_(group2))
        return cls._of_members_(member for member in cls._state_of_(group1) if member in wanted)

    Intersect = Intersection

    @classmethod
    def Difference(cls, group1: "Group", group2: "Group") -> Self:
        """Returns the members of the first group that are not in the second."""
        unwanted = set(cls._state_of_(group2))
        return cls._of_members_(member for member in cls._state_of_(group1) if member not in unwanted)

    def Incl(self, ranks: Sequence[int]) -> Self:
        """Returns the group of these ranks, in the given order."""
        return self._of_members_(self._distinct_members_(ranks))

    def Excl(self, ranks: Sequence[int]) -> Self:
        """Returns the group without these ranks."""
        unwanted = set(self._distinct_members_(ranks))
        return self._of_members_(member for member in self._live_() if member not in unwanted)

    def Range_incl(self, ranks: Ranges) -> Self:
        """Takes (first, last, stride) triples, in which `last` is included."""
        return self.Incl(self._expand_(ranks))

    def Range_excl(self, ranks: Ranges) -> Self:
        """Returns the group without the ranks in these (first, last, stride) ranges."""
        return self.Excl(self._expand_(ranks))

    def _member_(self, rank: int) -> int:
        members = self._live_()
        if not 0 <= rank < len(members):
            raise error(c.ERR_RANK, f"a group of {len(members)} has no rank {rank}")
        return members[rank]

    def _distinct_members_(self, ranks: Sequence[int]) -> list[int]:
        self._live_()
        members = [self._member_(rank) for rank in integers(ranks)]
        if len(set(members)) < len(members):
            raise error(c.ERR_RANK, "a rank is listed twice")
        return members

    def _expand_(self, ranges: Ranges) -> list[int]:
        ranks: list[int] = []
        for first, last, stride in (integers(triple, 3) for triple in ranges):
            if stride == 0 or (last - first) * stride < 0:
                raise error(c.ERR_RANK, f"a stride of {stride} does not lead from {first} to {last}")
            span = range(first, last + (1 if stride > 0 else -1), stride)
            ranks += span[: self.size + 1]  # any more than the group has are refused anyway
        return ranks


def compare(first: Sequence[int], second: Sequence[int]) -> int:
    if first == second:
        return c.IDENT
    return c.SIMILAR if set(first) == set(second) else c.UNEQUAL


GROUP_NULL: Group = Group._define_("GROUP_NULL", None)
GROUP_EMPTY: Group = Group._define_("GROUP_EMPTY", [])
