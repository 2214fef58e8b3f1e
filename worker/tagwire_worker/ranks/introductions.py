"""Tells each of a job's ranks on this worker which worlds there are, and hands it the means to reach them."""

from collections.abc import Iterable
from itertools import count, islice

from tagwire._rank.segment import Segment
from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_common.protocol.control import Listener, Neighbours, Roster, World
from tagwire_common.protocol.messages import Start
from tagwire_worker.ranks.rank import Rank


class Introductions:
    """A world's segment has rings to all the ranks that were here before it, so every pair has rings in one segment.

    All ranks are introduced to a new world at once, whether or not they will ever talk to it. That costs a rank a
    mapping and a descriptor for each newcomer, and spares the job any agreement on who is connected to whom.
    """

    def __init__(self) -> None:
        self.start: Start | None = None
        """The latest."""
        self._oversubscribed = False
        self._segments: dict[int, tuple[Neighbours, Segment]] = {}
        self._told: dict[Rank, dict[int, World]] = {}

    def assign_places(self, ranks: list[Rank], others: Iterable[Rank]) -> None:
        """Raises ValueError if a ring's bit would not fit some rank's bitmap."""
        elders = list(others)
        taken = {rank.place for rank in elders}
        for rank, place in zip(ranks, islice((n for n in count() if n not in taken), len(ranks)), strict=True):
            rank.place = place
        everybody = [*elders, *ranks]
        needed = max(rank.local_rank for rank in everybody) + max(rank.place for rank in everybody) + 2
        if elders and needed > MAX_LOCAL_RANKS:
            raise ValueError(f"one worker runs at most {MAX_LOCAL_RANKS // 2} ranks of a job that spawns")

    def add_segment(self, neighbours: Neighbours, segment: Segment) -> None:
        self._segments[neighbours.first] = neighbours, segment

    def remove_segment(self, first: int) -> None:
        self._segments.pop(first, None)

    def welcome(self, rank: Rank, own: World) -> None:
        """It has just been sent its `RankConfig`."""
        self._told[rank] = {}
        self._update(rank, own.first)

    def forget(self, rank: Rank) -> None:
        self._told.pop(rank, None)

    def update_all(self, start: Start, oversubscribed: bool) -> None:
        self.start, self._oversubscribed = start, oversubscribed
        for rank in self._told:
            if rank.connected and not rank.leaving:
                self._update(rank)

    def _update(self, rank: Rank, own: int | None = None) -> None:
        assert self.start is not None and rank.connection is not None
        told, live = self._told[rank], {world.first: world for world in self.start.worlds}
        send = rank.connection.send
        # A new world may have the places of one that has ended, so that one must go first.
        if ended := [first for first in told if first not in live]:
            send(Roster(0, [], ended, self._oversubscribed))
        if rank.listener is not None and rank.listener.fileno() >= 0 and all(each.endpoints for each in live.values()):
            send(Listener(self.start.encrypt), [rank.listener.fileno()])
            rank.listener.close()
        for first, (neighbours, segment) in self._segments.items():
            if first in live and first not in told and first != own:
                send(neighbours, [segment.memory, *segment.eventfds])
        news = [world for first, world in live.items() if told.get(first) != world]
        send(Roster(self.start.size, news, [], self._oversubscribed))
        self._told[rank] = live
