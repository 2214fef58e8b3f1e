"""One job, from the moment that it has workers until they are all done with it."""

from msgspec import structs

from tagwire_broker.api.models import RankState
from tagwire_broker.scheduling import endings
from tagwire_broker.scheduling.agreement import REMEMBERED_DECISIONS, Ballot
from tagwire_broker.scheduling.instructions import Changed, Emit, Send, TimedOut
from tagwire_broker.scheduling.ports import Ports
from tagwire_broker.scheduling.record import Ending, Record, Share
from tagwire_broker.scheduling.worlds import Crowding, Worlds
from tagwire_common import statuses
from tagwire_common.protocol.control import Decision, PeerDied, PeerLeft, Revoke, Vote
from tagwire_common.protocol.messages import (
    CannotListen,
    Checkpointing,
    JobDone,
    JobReport,
    Joined,
    Prepared,
    RankExited,
    RankFailing,
    RankSaid,
    Signal,
    Started,
    Stop,
    StopMode,
    TellRanks,
    TimeIsUp,
    WorldDone,
    is_harder,
)
from tagwire_common.protocol.requests import Answer, Request, Spawn, Withdraw, answer_to_spawn

_OfRanks = RankFailing | RankExited | RankSaid
News = Prepared | CannotListen | Started | Joined | _OfRanks | TimeIsUp | Checkpointing | WorldDone | JobDone
_REMEMBERED_ANSWERS = 256

_LONGEST_TRACEBACK = 64 << 10
_MOST_TRACEBACKS = 16
_CLOCK_SLACK = 0.1  # A start that agrees with our clock to within this is left as it is.


class Execution:
    """All news may be repeated: a worker tells everything again when it starts a new session.

    It may also come long after the event, so `now`, which is its arrival as `time` gives it, is only ever a bound.
    """

    def __init__(self, record: Record, emit: Emit, clock_offset: float) -> None:
        self.record = record
        self.worlds = Worlds(record, emit, self._answer)
        self._ports = Ports(record, self._answer)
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

    def handle(self, share: Share, news: News, now: float) -> None:
        if share.done:
            return
        if isinstance(news, RankExited) and news.rank in share.ranks:
            self.record.note_usage(news.rank, news.usage)
        match news:
            case Prepared():
                if self.record.stop is None:
                    self.worlds.take_prepared(share, news)
            case CannotListen():
                self.worlds.cannot_listen(f"worker {share.name}: {news.error}")
            case Started():
                if share.started_at is None:
                    self._set_start(share, _within(news.time, self.record.started_at or now, now))
            case Joined():
                self.worlds.take_joined(share, news.world)
            case TimeIsUp():
                self._time_is_up(share)
            case WorldDone():
                self._finish_parts(share, news.error, news.world)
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
            case RankSaid(message=Request() as request):
                self._take_request(share, news.rank, request, now)
            case RankFailing() | RankExited() if self.record.ranks[news.rank].state == "running":
                self._rank_ended(share, news)
        self._follow_checkpoint()

    def resume(self, share: Share, report: JobReport | None, crowding: Crowding, now: float) -> None:
        """Makes up for whatever was lost, in either direction, between two of a worker's sessions."""
        record = self.record
        if report is not None and report.ranks[:1] != share.ranks[:1]:  # It is of the worker's earlier share.
            report = None
        if report is None and (share.started_at or any(world.launched for world, _ in record.live_parts(share))):
            self.lose(share, f"worker {share.name} no longer knows the job", record.seen_at)
            return
        if record.stop is not None:
            if record.stop == "wind_down":  # It may have missed the offer, and its ranks have their grace all the same.
                self._emit(Send(share.worker, Stop(record.attempt, "checkpoint")))
            self._emit(Send(share.worker, Stop(record.attempt, record.stop)))
        else:
            self.worlds.prepare(share, crowding)
            self.worlds.resume(share, now)
        self.tell_notices(share)
        for news in (*report.prepared, *report.events, *report.pending, report.done) if report else ():
            if news is not None:
                self.handle(share, news, now)

    def tell_notices(self, share: Share) -> None:
        """All that its worker must know of the job's past."""
        record = self.record
        left = (rank for world in record.worlds for rank in world.ranks if rank in self._left)
        notices: list[PeerLeft | PeerDied | Revoke] = [*map(PeerLeft, left), *map(PeerDied, sorted(self._dead))]
        notices += map(Revoke, record.revoked)
        for notice in notices:
            self._emit(Send(share.worker, TellRanks(record.attempt, notice)))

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
            self.stop(endings.of_lost_worker(why, record.live_ranks(share)), graceful=True)

    def signal(self, name: str) -> None:
        self._broadcast(Signal(self.record.attempt, name))

    def lose(self, share: Share, why: str, last_seen: float | None, output_lost: bool = True) -> None:
        if share.done:
            return
        record, parts = self.record, self.record.live_parts(share)
        share.done = share.lost = True
        share.output_lost = output_lost and any(w.launched and not self.worlds.unborn(w.first) for w, _ in parts)
        share.ended_at = last_seen or record.started_at
        self._emit(Changed(record))
        if not record.launched and record.gathering is None:
            self.stop(None)
            return
        ending = endings.of_lost_worker(why, record.live_ranks(share))
        for _, part in parts:
            part.done = True
        for rank in self._still_running(share):
            self._lose_rank(rank, ending)
        self._follow_checkpoint()

    def _broadcast(self, message: Stop | Signal | TellRanks) -> None:
        for share in self.record.shares:
            if not share.done:
                self._emit(Send(share.worker, message))

    def _tell(self, notice: PeerLeft | PeerDied | Revoke | Decision) -> None:
        self._emit(Changed(self.record))
        self._broadcast(TellRanks(self.record.attempt, notice))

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

    def _rank_ended(self, share: Share, news: RankFailing | RankExited) -> None:
        record = self.record
        exited, who = news if isinstance(news, RankExited) else None, record.ranks[news.rank].title
        unborn = self.worlds.unborn(news.rank) if record.stop is None else None
        if unborn and (self.worlds.is_given_up(news.rank) or not news.has_joined):
            self.worlds.fail(unborn, endings.before_joining(news, who))
            self._set_state(news.rank, "ended", news)
            return
        stopped = exited.stopped if exited else record.stop not in (None, "settle")
        if record.ending and record.ending.cause == "timeout":
            failed = not exited or (not exited.stopped and bool(news.status or news.abort or exited.error))
            ends_job = news.abort or record.spec.options.on_failure == "abort"
            # After an outage, one worker's time may be up before we hear of a failure that came first on another.
            if failed and ends_job and share.worker not in self._out_of_time:
                record.ending, record.report = endings.of_failure(news, who), None
                self._set_state(news.rank, "failed", news)
                self.stop(None, "settle")
                return
            if stopped and record.stop is None:  # Its worker has not waited for the order.
                self.stop(None, graceful=True)
        if stopped and record.stop is None:
            self._lose_rank(
                news.rank, endings.of_lost_worker(f"worker {share.name} was stopped", record.live_ranks(share))
            )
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
            self._die(news.rank, endings.of_failure(news, who))

    def _announce_leaving(self, rank: int) -> None:
        self._left.add(rank)
        self._tell(PeerLeft(rank))
        self._settle()

    def _lose_rank(self, rank: int, ending: Ending) -> None:
        if unborn := self.worlds.unborn(rank):
            self.worlds.fail(unborn, ending.reason)
            self._set_state(rank, "ended")
        else:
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
        self._ports.rank_ended(rank)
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
        record = self.record
        for world, _ in record.live_parts(share):
            if world.spawning and not world.launched:  # The worker was done with the job before it had the order.
                self._finish_parts(share, "it has ended the job", world.first, may_retry=True)
        if not error and record.stop is None and self._still_running(share):
            self.lose(share, f"worker {share.name} was stopped", share.ended_at, output_lost=False)
            return
        share.done = True
        self._finish_parts(share, error)
        self._emit(Changed(record))

    def _finish_parts(self, share: Share, error: str, first: int | None = None, may_retry: bool = False) -> None:
        """Those of the world that starts with that rank, or all."""
        record = self.record
        for world, part in record.live_parts(share):
            if first not in (None, world.first):
                continue
            part.done = True
            self._emit(Changed(record))
            running = [rank for rank in part.ranks if record.ranks[rank].state == "running"]
            if self.worlds.unborn(world.first) and (error or running):
                why = error.removeprefix("cannot start the ranks: ") or "it was stopped"
                self.worlds.fail(world, f"worker {share.name}: {why}" if record.shares[1:] else why, may_retry)
            elif error:
                self.stop(Ending("start_failed", f"worker {share.name}: {error}", statuses.OWN_FAILURE))
            elif record.stop is None:
                for rank in running:
                    self._lose_rank(rank, endings.of_lost_worker(f"worker {share.name} was stopped", running))
                continue
            for rank in running:
                self._set_state(rank, "ended")

    def _take_request(self, share: Share, rank: int, request: Request, now: float) -> None:
        record = self.record
        for answer in record.answers:
            if (answer.rank, answer.number) == (rank, request.number):
                self._emit(Send(share.worker, TellRanks(record.attempt, answer)))
                return
        if isinstance(request.call, Withdraw):
            self.worlds.withdraw(rank, request.call.number)
        if not isinstance(request.call, Spawn):
            self._ports.handle((rank, request.number), request.call)
        elif record.stop is None:
            self.worlds.take_request(rank, request, now)
        elif record.stop in ("checkpoint", "wind_down"):  # In any other mode, its asker is about to be ended.
            self._answer(answer_to_spawn(rank, request, [], [], "the job is being stopped"))

    def _answer(self, answer: Answer) -> None:
        record = self.record
        record.answers = [*record.answers[1 - _REMEMBERED_ANSWERS :], answer]
        self._emit(Changed(record))
        for share in record.shares:
            if answer.rank in record.live_ranks(share):
                self._emit(Send(share.worker, TellRanks(record.attempt, answer)))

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
