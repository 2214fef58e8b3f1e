"""Carries news between a job's ranks and the broker, and remembers it for late joiners and a restarted broker."""

from collections.abc import Iterable, Mapping

from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote
from tagwire_common.protocol.messages import RankSaid
from tagwire_common.protocol.requests import Answer, Request
from tagwire_worker.ranks.rank import Rank

News = PeerLeft | PeerDied | Revoke
_REMEMBERED_DECISIONS = 256


class Relay:
    def __init__(self, job: str, ranks: Mapping[int, Rank]) -> None:
        self._job = job
        self._ranks = ranks
        self._news: dict[News, None] = {}
        self._revocations: dict[int, RankSaid] = {}
        self._votes: dict[tuple[int, int], dict[Rank, RankSaid]] = {}
        self._requests: dict[tuple[int, int], RankSaid] = {}
        self._decisions: dict[int, Decision] = {}

    def from_rank(self, rank: Rank, message: Revoke | Vote | Request) -> RankSaid:
        said = RankSaid(self._job, rank.number, message)
        match message:
            case Revoke():
                self._revocations[message.context] = said
            case Vote():
                self._votes.setdefault((message.context, message.round), {})[rank] = said
            case Request():
                self._requests[rank.number, message.number] = said
        return said

    def from_broker(self, message: News | Decision | Answer) -> None:
        if isinstance(message, Decision):
            voters = list(self._votes.pop((message.context, message.round), {}))
            if voters:
                self._remember(message)
            _tell(voters, message)
        elif isinstance(message, Answer):
            if self._requests.pop((message.rank, message.number), None):
                _tell([self._ranks[message.rank]], message)
        elif message not in self._news:
            self._news[message] = None
            _tell(self._ranks.values(), message)

    def catch_up(self, rank: Rank) -> None:
        for message in self._news:
            _tell([rank], message)

    def forget(self, ranks: range) -> None:
        """Their world has ended. A rank that joins later takes those that it is told nothing of to have left."""
        for rank in ranks:
            self._news.pop(PeerLeft(rank), None)
        self._requests = {key: said for key, said in self._requests.items() if said.rank not in ranks}

    def pending(self) -> list[RankSaid]:
        votes = (said for votes in self._votes.values() for said in votes.values())
        return [*self._revocations.values(), *votes, *self._requests.values()]

    def askers(self) -> set[Rank]:
        """The ranks that wait for a decision or an answer."""
        voters = {rank for votes in self._votes.values() for rank in votes}
        return voters | {self._ranks[said.rank] for said in self._requests.values()}

    def decisions(self) -> list[Decision]:
        return list(self._decisions.values())

    def _remember(self, decision: Decision) -> None:
        self._decisions.pop(decision.context, None)
        self._decisions[decision.context] = decision
        if len(self._decisions) > _REMEMBERED_DECISIONS:
            del self._decisions[next(iter(self._decisions))]


def _tell(ranks: Iterable[Rank], message: News | Decision | Answer) -> None:
    for rank in ranks:
        is_about_it = isinstance(message, PeerLeft | PeerDied) and message.rank == rank.number
        if rank.connection is not None and not is_about_it:
            rank.connection.send(message)
