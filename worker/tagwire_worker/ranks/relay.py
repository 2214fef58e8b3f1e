"""Carries news between a job's ranks and the broker, and remembers it for late joiners and a restarted broker."""

from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote
from tagwire_common.protocol.messages import RankSaid
from tagwire_worker.ranks.rank import Rank

News = PeerLeft | PeerDied | Revoke


class Relay:
    def __init__(self, job: str, ranks: list[Rank]) -> None:
        self._job = job
        self._ranks = ranks
        self._news: dict[News, None] = {}
        self._revocations: dict[int, RankSaid] = {}
        self._votes: dict[tuple[int, int], dict[Rank, RankSaid]] = {}
        self._decisions: dict[int, Decision] = {}

    def from_rank(self, rank: Rank, message: Revoke | Vote) -> RankSaid:
        said = RankSaid(self._job, rank.number, message)
        if isinstance(message, Revoke):
            self._revocations[message.context] = said
        else:
            self._votes.setdefault((message.context, message.round), {})[rank] = said
        return said

    def from_broker(self, message: News | Decision) -> None:
        if isinstance(message, Decision):
            voters = list(self._votes.pop((message.context, message.round), {}))
            if voters:
                self._decisions[message.context] = message
            _tell(voters, message)
        elif message not in self._news:
            self._news[message] = None
            _tell(self._ranks, message)

    def catch_up(self, rank: Rank) -> None:
        for message in self._news:
            _tell([rank], message)

    def pending(self) -> list[RankSaid]:
        return [*self._revocations.values(), *(said for votes in self._votes.values() for said in votes.values())]

    def voters(self) -> set[Rank]:
        """The ranks that wait for a decision."""
        return {rank for votes in self._votes.values() for rank in votes}

    def decisions(self) -> list[Decision]:
        return list(self._decisions.values())


def _tell(ranks: list[Rank], message: News | Decision) -> None:
    for rank in ranks:
        if rank.connection is not None and getattr(message, "rank", None) != rank.number:
            rank.connection.send(message)
