"""Which ranks can never go on.

A rank is presumed able to act unless it is proven stuck. Starting from the ranks that plainly can act, the search
frees everyone whom a free rank could free; whoever is left is deadlocked.

The snapshots of different ranks are not taken at one instant. They still give a consistent view of a link whose two
ends count the same packets, so a wait is only ever called hopeless across such quiet links.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_common.protocol.views import LISTED_ENVELOPES, Envelope, Wait

Helpers = frozenset[int] | None
"""The actors of which any one could finish an operation, or None if it will finish without anybody's help.

An actor is a rank's program, `rank`, or the non-blocking collectives that advance inside it, `~rank`.
"""


@dataclass(frozen=True)
class DeadlockedSet:
    """The stuck ranks, each with the operations that can never finish."""

    hopeless: dict[int, list[Envelope]]

    @property
    def ranks(self) -> list[int]:
        return sorted(self.hopeless)


def prove(job: JobView) -> DeadlockedSet:
    """The ranks that are certainly deadlocked."""
    suspects = [rank for rank in job.ranks if rank.waits and not rank.escape_conditions and _at_rest(job, rank)]
    return _Search(job, {rank.number: rank.waits for rank in suspects}, strict=True).run()


def suspect(job: JobView) -> DeadlockedSet:
    """The ranks that would be deadlocked but for a timeout, an alarm, another thread or the like."""
    waits = {rank.number: rank.stalls for rank in job.ranks if rank.stalls and not rank.works_meanwhile}
    return _Search(job, waits, strict=False).run()


def _at_rest(job: JobView, rank: Rank) -> bool:
    """It has not moved between the snapshots, and has taken in what the live ranks had sent it by the first."""
    return rank.unmoved and all(
        sender.earlier.sent[rank.number] <= rank.packets.taken[sender.number]
        for sender in job.ranks
        if sender.earlier and rank.packets and not sender.ended
    )


class _Search:
    def __init__(self, job: JobView, waits: dict[int, list[Wait]], *, strict: bool) -> None:
        self._job = job
        self._waits = waits
        self._strict = strict
        self._flooded = {peer for rank in job.ranks for peer in _held_for(job, rank)}
        self._free = {rank.number for rank in job.ranks if rank.number not in waits and not rank.ended}

    def run(self) -> DeadlockedSet:
        pending = {
            number: [
                (wait, [self._helpers(self._job.ranks[number], wait, need) for need in wait.needs]) for wait in waits
            ]
            for number, waits in self._waits.items()
        }
        forwarders = {~rank.number: self._forwarding_helpers(rank) for rank in self._job.ranks if rank.forwards}
        unchecked = {*pending, *forwarders}
        dependents: dict[int, list[int]] = {}
        while unchecked:
            actor = unchecked.pop()
            if actor < 0:
                hopes, ends = forwarders[actor], any(map(self._possible, forwarders[actor]))
            else:
                hopes = [helpers for _, needs in pending[actor] for helpers in needs]
                ends = any(self._ends(*wait) for wait in pending[actor])
            if ends:
                self._free.add(actor)
                unchecked |= set(dependents.pop(actor, ())) - self._free
            else:
                for helper in set().union(*filter(None, hopes)) - self._free:
                    dependents.setdefault(helper, []).append(actor)
        stuck = (number for number in pending if number not in self._free)
        return DeadlockedSet({number: list(self._hopeless(pending[number])) for number in stuck})

    def _hopeless(self, waits: list[tuple[Wait, list[Helpers]]]) -> Iterable[Envelope]:
        for wait, helpers in waits:
            yield from (need for need, each in zip(wait.needs, helpers, strict=True) if not self._possible(each))

    def _possible(self, helpers: Helpers) -> bool:
        return helpers is None or not helpers.isdisjoint(self._free)

    def _ends(self, wait: Wait, helpers: list[Helpers]) -> bool:
        if wait.mode == "any":
            return not helpers or any(map(self._possible, helpers))
        return all(map(self._possible, helpers)) or any(map(self._job.will_raise, wait.needs))

    def _forwarding_helpers(self, rank: Rank) -> list[Helpers]:
        if rank.view is None or LISTED_ENVELOPES in (len(rank.view.posted), len(rank.view.sends)):
            return [None]
        # A receive that has matched is in no queue, and shows only as traffic on its link.
        peers = (peer for peer in self._job.ranks if not peer.ended_earlier)
        if self._strict and not all(_quiet(rank, peer) for peer in peers):
            return [None]
        queued = [each for each in (*rank.view.posted, *rank.view.sends) if each.collective]
        return [self._helpers(rank, None, each) for each in (*queued, *rank.view.steps)]

    def _helpers(self, rank: Rank, wait: Wait | None, need: Envelope) -> Helpers:
        helpers = self._partners(rank, wait, need)
        receiver = self._short_of_credit(rank, need)
        if helpers is None or receiver is None or receiver.view is None:
            return helpers
        # Any message that meets one of the receiver's posted receives may free credit, which is then lent on.
        if len(receiver.view.posted) == LISTED_ENVELOPES:
            return helpers | {each.number for each in self._job.ranks}
        for posted in receiver.view.posted:
            senders = self._partners(receiver, None, posted)
            if senders is None:
                return None
            helpers |= senders
        return helpers

    def _short_of_credit(self, rank: Rank, need: Envelope) -> Rank | None:
        """The receiver whose budget holds back this send, or a send that this receive might be waiting for."""
        if need.kind == "send":
            return self._job.ranks[need.peer] if need.state == "held" and need.peer is not None else None
        return rank if rank.number in self._flooded else None

    def _partners(self, rank: Rank, wait: Wait | None, need: Envelope) -> Helpers:
        if need.kind == "unknown" or need.state == "moving" or self._job.will_raise(need):
            return None
        if need.kind in ("lock", "exposure") and self._is_about_to_end(need):
            return None
        # The end of the rank that opened a port closes it, and that news is no packet either.
        if need.kind == "port" and (self._job.is_met(need) or any(r.ended != r.ended_earlier for r in self._job.ranks)):
            return None
        helpers: set[int] = set()
        members = self._job.member_ranks(need.context)
        if need.kind == "agree":
            if all(member.ended or member.is_voting(need.context) for member in members):
                return None
            return frozenset(member.number for member in members)
        for number in self._job.sources(need.context, rank.number) if need.peer is None else [need.peer]:
            peer = self._job.ranks[number]
            if peer.dead and peer.ended_earlier:
                continue
            if peer.dead or _completes_unasked(wait, need, peer) or (self._strict and not _quiet(rank, peer)):
                return None
            # A rank in `exit` may have requests on files to finish before it says that it is leaving.
            if need.kind == "exposure" or not peer.leaving or peer.escape_conditions or len(peer.waits) > 1:
                helpers.add(peer.number)
            if need.collective:
                helpers.add(~peer.number)
        if self._job.dead or (self._strict and self._job.carries_on):
            # Any member that can act may revoke the communicator, and one that has only just ended may have done so.
            if self._strict and any(member.ended and not member.ended_earlier for member in members):
                return None
            helpers.update(member.number for member in members)
        return frozenset(helpers)

    def _is_about_to_end(self, need: Envelope) -> bool:
        """A peer's end is news that is no packet. And a holder's release travels to the target, not to the waiter."""
        assert need.peer is not None
        peer = self._job.ranks[need.peer]
        if need.lock is None:
            return peer.ended
        target = self._job.ranks[need.lock.target]
        return peer.ended or target.ended or (self._strict and not _quiet(peer, target))


def _held_for(job: JobView, rank: Rank) -> Iterable[int | None]:
    """The ranks for which it may be holding sends."""
    sends = rank.view.sends if rank.view else []
    if len(sends) == LISTED_ENVELOPES:
        return range(len(job.ranks))
    return [send.peer for send in sends if send.state == "held"]


def _completes_unasked(wait: Wait | None, need: Envelope, peer: Rank) -> bool:
    """A send to a rank that is leaving is given up, unless the sender insists on a match."""
    draining = wait is not None and wait.call == "exit"
    return need.kind == "send" and (peer.leaving or peer.exited) and (draining or need.protocol != "sync")


def _quiet(rank: Rank, peer: Rank) -> bool:
    """Nothing is on its way between the two. What was sent to a rank that has exited can have no effect."""
    if peer.exited and peer.ended_earlier:
        return True  # The rank has been told so since, and has closed the link: what has not come by now is lost.
    if not (rank.packets and rank.earlier and peer.packets):
        return False
    if peer.packets.sent[rank.number] != rank.earlier.taken[peer.number]:
        return False
    if peer.exited:
        return True
    return peer.earlier is not None and rank.packets.sent[peer.number] == peer.earlier.taken[rank.number]
