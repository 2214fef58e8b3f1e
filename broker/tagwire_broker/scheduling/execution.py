"""One job, from the moment that it has workers until they are all done with it."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from tagwire_broker.api.models import RankState
from tagwire_broker.scheduling import endings
from tagwire_broker.scheduling.agreement import REMEMBERED_DECISIONS, Ballot
from tagwire_broker.scheduling.instructions import Changed, Emit, Launched, Send, TimedOut
from tagwire_broker.scheduling.record import Ending, Record, Share
from tagwire_common import statuses
from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote
from tagwire_common.protocol.messages import (
    Checkpointing,
    JobDone,
    JobReport,
    Prepare,
    Prepared,
    RankExited,
    RankFailing,
    RankSaid,
    Signal,
    Start,
    Started,
    Stop,
    StopMode,
    TellRanks,
    TimeIsUp,
    is_harder,
)
from tagwire_common.system.loopback import is_loopback

News = Prepared | Started | RankFailing | RankExited | RankSaid | TimeIsUp | Checkpointing | JobDone

_LONGEST_TRACEBACK = 64 << 10
_MOST_TRACEBACKS = 16
_CLOCK_SLACK = 0.1  # A start that agrees with our clock to within this is left as it is.


class Crowding(NamedTuple):
    """A worker's part of `Prepare` that depends on its neighbours."""

    machine_slots: int
    first_core: int


class Execution:
    """All news may be repeated: a worker tells everything again when it starts a new session.

    It may also come long after the event, so `now`, which is its arrival as `time` gives it, is only ever a bound.
    """

    def __init__(self, record: Record, emit: Emit, clock_offset: float) -> None:
        self.record = record
        self._clock_offset = clock_offset
        self._out_of_time: set[str] = set()
        self._emit = emit
        self._ballots: dict[tuple[int, int], Ballot] = {}
        self._dead = {death.rank for death in record.deaths if death.rank is not None}
        self._left = {rank.rank for rank in record.ranks if rank.state == "exited"}
        self._checkpointing: dict[str, list[int]] = {}
        self._tracebacks = {rank.traceback for rank in record.ranks if rank.traceback}

    @property
    def done(self) -> bool:
        return all(share.done for share in self.record.shares)

    def time(self, monotonic: float) -> float:
        """By the wall clock as it stood when the job was placed, so that a later step changes no duration."""
        return monotonic + self._clock_offset

    def prepare(self, share: Share, crowding: Crowding) -> None:
        record = self.record
        hosts = [each.host for each in record.shares]
        self._emit(
            Send(share.worker, Prepare(record.attempt, record.spec, share.ranks, self._listens, hosts, *crowding))
        )

    def handle(self, share: Share, news: News, now: float) -> None:
        if share.done:
            return
        if isinstance(news, RankExited) and news.rank in share.ranks:
            self.record.note_usage(news.rank, news.usage)
        match news:
            case Prepared():
                self._prepared(share, news)
            case Started():
                if share.started_at is None:
                    self._set_start(share, _within(news.time, self.record.started_at or now, now))
            case TimeIsUp():
                self._time_is_up(share)
            case JobDone():
                if share.started_at is not None:
                    start = _within(share.started_at, self.record.submitted_at, now - news.seconds + _CLOCK_SLACK)
                    self._set_start(share, start)
                    share.ended_at = start + news.seconds
                share.has_results = news.has_results
                self._finish_share(share, news.error)
            case Checkpointing():
                self._checkpointing[share.worker] = [rank for rank in news.ranks if rank in share.ranks]
            case _ if news.rank not in share.ranks:
                pass
            case RankSaid(message=Revoke() as revoke):
                self._revoke(revoke)
            case RankSaid(message=Vote() as vote):
                self._vote(share, news.rank, vote)
            case RankFailing() | RankExited() if self.record.ranks[news.rank].state == "running":
                self._rank_ended(share, news)
        self._follow_checkpoint()

    def resume(self, share: Share, report: JobReport | None, crowding: Crowding, now: float) -> None:
        """Makes up for whatever was lost, in either direction, between two of a worker's sessions."""
        record = self.record
        if report is None and record.launched:
            self.lose(share, f"worker {share.name} no longer knows the job", record.seen_at)
            return
        if record.stop is not None:
            if record.stop == "wind_down":  # It may have missed the offer, and its ranks have their grace all the same.
                self._emit(Send(share.worker, Stop(record.attempt, "checkpoint")))
            self._emit(Send(share.worker, Stop(record.attempt, record.stop)))
        elif not record.launched:
            self.prepare(share, crowding)
        elif report and not report.started:
            self._emit(Send(share.worker, self._start()))
        for notice in self._notices():
            self._emit(Send(share.worker, TellRanks(record.attempt, notice)))
        for news in (report.prepared, *report.events, *report.pending, report.done) if report else ():
            if news is not None:
                self.handle(share, news, now)

    def stop(self, ending: Ending | None, mode: StopMode = "terminate", graceful: bool = False) -> None:
        """The first ending stands. With none, the job goes back to the queue.

        A `graceful` stop is one from outside the job. It comes to `mode` only if no rank handles SIGTERM.
        """
        record = self.record
        record.ending = record.ending or ending
        self._emit(Changed(record))
        if graceful and record.launched and record.spec.options.grace:
            if record.stop is not None:
                return
            record.stop_if_unhandled, mode = mode, "checkpoint"
        if is_harder(mode, record.stop):
            record.stop = mode
            self._broadcast(Stop(record.attempt, mode))

    def stop_awaiting_answers(self) -> None:
        """A silent worker must not hold up the end of the other workers' ranks."""
        if self._checkpointing:
            self._checkpointing = {share.worker: [] for share in self.record.shares} | self._checkpointing
            self._follow_checkpoint()

    def worker_stopping(self, share: Share, why: str, force: bool) -> None:
        record = self.record
        if not record.launched and record.gathering is None:
            self.stop(None)
        elif force and record.stop is not None and not share.done:
            self.stop(None, "kill")
        elif not record.launched or (record.spec.options.on_failure == "abort" and self._still_running(share)):
            self.stop(endings.of_lost_worker(why, share.ranks), graceful=True)

    def signal(self, name: str) -> None:
        self._broadcast(Signal(self.record.attempt, name))

    def lose(self, share: Share, why: str, last_seen: float | None, output_lost: bool = True) -> None:
        if share.done:
            return
        share.done = share.lost = True
        share.output_lost = output_lost and self.record.launched
        share.ended_at = last_seen or self.record.started_at
        self._emit(Changed(self.record))
        if not self.record.launched and self.record.gathering is None:
            self.stop(None)
            return
        ranks = self._still_running(share)
        for rank in ranks:
            self._lose_rank(rank, endings.of_lost_worker(why, share.ranks))
        self._follow_checkpoint()

    @property
    def _listens(self) -> bool:
        return len(self.record.shares) > 1 or self.record.spec.options.transport == "zmq"

    def _broadcast(self, message: Start | Stop | Signal | TellRanks) -> None:
        for share in self.record.shares:
            if not share.done:
                self._emit(Send(share.worker, message))

    def _tell(self, notice: PeerLeft | PeerDied | Revoke | Decision) -> None:
        self._emit(Changed(self.record))
        self._broadcast(TellRanks(self.record.attempt, notice))

    def _notices(self) -> Iterator[PeerLeft | PeerDied | Revoke]:
        yield from map(PeerLeft, sorted(self._left))
        yield from map(PeerDied, sorted(self._dead))
        yield from map(Revoke, self.record.revoked)

    def _follow_checkpoint(self) -> None:
        record = self.record
        if record.stop != "checkpoint":
            return
        if not all(share.done or share.worker in self._checkpointing for share in record.shares):
            return
        handling = [rank for ranks in self._checkpointing.values() for rank in ranks]
        if not handling:
            self.stop(None, record.stop_if_unhandled)
        elif not any(record.ranks[rank].state == "running" for rank in handling):
            self.stop(None, "wind_down")

    def _prepared(self, share: Share, news: Prepared) -> None:
        record = self.record
        if record.launched or record.stop is not None:
            return
        share.endpoints, share.folder = news.endpoints, news.folder
        if all(each.endpoints is not None for each in record.shares):
            record.launched = True
            self._emit(Changed(record))
            self._broadcast(self._start())
            self._emit(Launched(record))

    def _set_start(self, share: Share, when: float) -> None:
        share.started_at = when
        self.record.started_at = min(each.started_at for each in self.record.shares if each.started_at is not None)
        self._emit(Changed(self.record))

    def _time_is_up(self, share: Share) -> None:
        """The verdict is settled now, although the ranks are left alone until they have been asked what they do."""
        record = self.record
        self._out_of_time.add(share.worker)
        if record.stop is None and record.launched:
            record.ending = record.ending or endings.of_timeout(record)
            self._emit(Changed(record))
            self._emit(TimedOut(record))

    def _start(self) -> Start:
        shares = self.record.shares
        endpoints = [endpoint for share in shares for endpoint in share.endpoints or ()]
        hosts = {endpoint.removeprefix("tcp://").rpartition(":")[0] for endpoint in endpoints}
        encrypt = any(share.encrypt for share in shares) and not all(map(is_loopback, hosts))
        return Start(self.record.attempt, endpoints, self.record.secret, encrypt, [share.ranks[0] for share in shares])

    def _rank_ended(self, share: Share, news: RankFailing | RankExited) -> None:
        record = self.record
        exited = news if isinstance(news, RankExited) else None
        stopped = exited.stopped if exited else record.stop not in (None, "settle")
        if record.ending and record.ending.cause == "timeout":
            failed = not exited or (not exited.stopped and bool(news.status or news.abort or exited.error))
            ends_job = news.abort or record.spec.options.on_failure == "abort"
            # After an outage, one worker's time may be up before we hear of a failure that came first on another.
            if failed and ends_job and share.worker not in self._out_of_time:
                record.ending, record.report = endings.of_failure(news), None
                self._set_state(news.rank, "failed", news)
                self.stop(None, "settle")
                return
            if stopped and record.stop is None:  # Its worker has not waited for the order.
                self.stop(None, graceful=True)
        if stopped and record.stop is None:
            self._lose_rank(news.rank, endings.of_lost_worker(f"worker {share.name} was stopped", share.ranks))
        elif stopped:
            self._set_state(news.rank, "ended", news)
            if news.abort:
                self.stop(None, "settle")
            elif exited and record.stop in ("checkpoint", "wind_down"):  # The others' exits may be waiting for it.
                self._announce_leaving(news.rank)
        elif exited and not (news.status or news.abort or exited.error):
            self._set_state(news.rank, "exited", news)
            self._announce_leaving(news.rank)
        else:
            self._set_state(news.rank, "failed", news)
            self._die(news.rank, endings.of_failure(news))

    def _announce_leaving(self, rank: int) -> None:
        self._left.add(rank)
        self._tell(PeerLeft(rank))
        self._settle()

    def _lose_rank(self, rank: int, ending: Ending) -> None:
        self._set_state(rank, "lost")
        self._die(rank, ending)

    def _die(self, rank: int, ending: Ending) -> None:
        record = self.record
        if record.stop is not None:
            return
        if (
            record.spec.options.on_failure == "abort"
            or ending.cause in ("abort", "start_failed")
            or not record.launched
        ):
            self.stop(ending, "terminate" if ending.cause in ("worker_lost", "start_failed") else "settle")
            return
        record.deaths.append(structs.replace(ending, rank=rank))
        self._dead.add(rank)
        self._tell(PeerDied(rank))
        self._settle()

    def _set_state(self, rank: int, state: RankState, news: RankFailing | RankExited | None = None) -> None:
        record = self.record
        traceback = news.traceback[-_LONGEST_TRACEBACK:] if news and self._keeps_traceback(state, news) else ""
        self._tracebacks.add(traceback)
        record.ranks[rank] = structs.replace(
            record.ranks[rank],
            state=state,
            exit_code=news.status if news else None,
            signal=news.signal if isinstance(news, RankExited) else None,
            traceback=traceback,
        )
        self._emit(Changed(record))

    def _keeps_traceback(self, state: RankState, news: RankFailing | RankExited) -> bool:
        """A later failure may say more than the first did, and one in the grace says why there is no checkpoint."""
        record = self.record
        if record.stop is None:
            return state == "failed" and len(record.deaths) < _MOST_TRACEBACKS
        in_grace = record.stop in ("checkpoint", "wind_down") and news.status != statuses.CANCELLED
        has_room = len(self._tracebacks) < _MOST_TRACEBACKS or news.rank == 0
        return (state == "failed" or in_grace) and has_room and news.traceback not in self._tracebacks

    def _still_running(self, share: Share) -> list[int]:
        return [rank for rank in share.ranks if self.record.ranks[rank].state == "running"]

    def _finish_share(self, share: Share, error: str) -> None:
        if not error and self.record.stop is None and self._still_running(share):
            self.lose(share, f"worker {share.name} was stopped", share.ended_at, output_lost=False)
            return
        share.done = True
        self._emit(Changed(self.record))
        if error:
            self.stop(Ending("start_failed", f"worker {share.name}: {error}", statuses.OWN_FAILURE))
        for rank in self._still_running(share):
            self._set_state(rank, "ended")

    def _revoke(self, revoke: Revoke) -> None:
        if revoke.context not in self.record.revoked:
            self.record.revoked.append(revoke.context)
            self._tell(revoke)

    def _vote(self, share: Share, rank: int, vote: Vote) -> None:
        key = (vote.context, vote.round)
        for decision in self.record.decisions:
            if (decision.context, decision.round) == key:
                self._emit(Send(share.worker, TellRanks(self.record.attempt, decision)))
                return
        if key not in self._ballots:
            self._ballots[key] = Ballot(vote)
        self._ballots[key].cast(rank, vote)
        self._settle()

    def _settle(self) -> None:
        for key, ballot in list(self._ballots.items()):
            if decision := ballot.decide(self._dead, self._left):
                del self._ballots[key]
                _remember(self.record.decisions, decision)
                self._tell(decision)


def _within(when: float, earliest: float, latest: float) -> float:
    """A worker's wall clock may be wrong. If ours has stepped back, so that the bounds cross, the order is kept."""
    return max(earliest, min(latest, when))


def _remember(decisions: list[Decision], decision: Decision) -> None:
    """A busy communicator's old decisions go first: all its members have voted again since."""
    decisions.append(decision)
    if len(decisions) > REMEMBERED_DECISIONS:
        oldest = next(each for each in decisions if each.context == decision.context)
        decisions.remove(decisions[0] if oldest is decision else oldest)
