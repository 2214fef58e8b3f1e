"""The queue, the workers and the jobs that run on them."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from msgspec import structs

from tagwire_broker.api.models import Job, Rank, Worker
from tagwire_broker.scheduling import endings, gathering, rooms, spawning
from tagwire_broker.scheduling.execution import Execution, News
from tagwire_broker.scheduling.instructions import Changed, Dismiss, Finished, Instruction, Removed, Send
from tagwire_broker.scheduling.membership import SILENT_SECONDS, Member, pack
from tagwire_broker.scheduling.placing import NoRoom
from tagwire_broker.scheduling.queue import Queue, Shape, shape_of
from tagwire_broker.scheduling.record import Ending, Gathering, Record, Share, job_of
from tagwire_broker.scheduling.worlds import Crowding, Waiting
from tagwire_common import statuses
from tagwire_common.job_options import InvalidOption, check_options
from tagwire_common.protocol.messages import (
    Drain,
    Joining,
    RankExited,
    Register,
    Registered,
    Rejected,
    Release,
    StopMode,
    WorldDone,
)
from tagwire_common.spec import RunSpec

SETTLING_SECONDS = 3.0
"""After a restart, the time that workers get to come back before a job counts as too large for the cluster."""

_MISSED_HEARTBEAT_SECONDS = 1.5
_ID_BYTES = 6
_SECRET_BYTES = 32
_LOST_WORKERS_KEPT = 100


class Scheduler:
    """Each method is an event, which leaves what is to be done in `instructions`.

    `now` is from a clock that never steps, and decides everything. `wall` turns it into a time to show or to store.
    """

    def __init__(
        self, failure_timeout: float, random_bytes: Callable[[int], bytes], wall: Callable[[float], float], version: str
    ) -> None:
        self.instructions: deque[Instruction] = deque()
        self.count_mistakes: Callable[[Record], int] = lambda _: 0
        """Asked about a checked job whose ranks have all ended."""
        self.records: dict[str, Record] = {}
        """Unfinished jobs, oldest first."""
        self.members: dict[str, Member] = {}
        self.lost: deque[Worker] = deque(maxlen=_LOST_WORKERS_KEPT)
        self.paused = ""
        """Why no queued job may start."""
        self._emit = self.instructions.append
        self._failure_timeout = failure_timeout
        self._random_bytes = random_bytes
        self._wall = wall
        self._version = version
        self._queue = Queue()
        self._executions: dict[str, Execution] = {}
        self._gatherings: dict[str, Record] = {}
        self._settled_at = -math.inf

    def restore(self, records: Iterable[Record], now: float) -> None:
        for record in records:
            self._enrol(record)
            self._settled_at = now + SETTLING_SECONDS
            if record.state == "running":
                self._executions[record.id] = Execution(record, self._emit, self._wall(now) - now)
                for share in record.shares:
                    if not share.done:
                        member = self.members.setdefault(share.worker, Member.expected(share, self._wall(now), now))
                        member.busy[record.id] = record.slots_of(share)
            if record.gathering:
                self._gatherings[record.gathering.key] = record
                if record.state == "queued":
                    record.gathering.tasks.clear()  # They register again.
                    record.gathering.since = now

    def draft(self, spec: RunSpec, now: float) -> Record:
        """A job that does not exist until it is submitted, so that it can be stored first."""
        return Record(id=self._random_bytes(_ID_BYTES).hex(), spec=spec, submitted_at=self._wall(now))

    def submit(self, record: Record, now: float) -> None:
        self._enrol(record)
        self._admit(now)

    def stop(self, job: str, ending: Ending, mode: StopMode, now: float, graceful: bool = False) -> None:
        if execution := self._executions.get(job):
            execution.stop(ending, mode, graceful)
        elif record := self.records.get(job):
            self._finish(record, ending, now)
            self._admit(now)

    def stop_awaiting_answers(self, job: str) -> None:
        if execution := self._executions.get(job):
            execution.stop_awaiting_answers()

    def signal(self, job: str, name: str) -> None:
        self._executions[job].signal(name)

    def register(self, offer: Register, now: float) -> None:
        worker = offer.worker
        member = Member.of(offer, self._wall(now), now)
        if known := self.members.get(worker):
            member.busy, member.joined_at = known.busy, known.joined_at
            member.draining |= known.draining
        self.members[worker] = member
        self._forget_lost(offer.name)
        reports = {report.job: report for report in offer.jobs}
        stale = [job for job in reports if not self.part(worker, job)]
        for report in (reports[job] for job in stale if offer.joining):
            if report.done or sum(isinstance(each, RankExited) for each in report.events) == len(report.ranks):
                self._emit(Dismiss(worker, report.job))
        self._emit(Send(worker, Registered(stale)))
        for execution, share in self._shares_of(member):
            execution.resume(share, reports.get(execution.record.attempt), self._crowding(member), execution.time(now))
            self._review(execution, now)
        mismatch = offer.version != self._version
        refusal = f"the broker is tagwire {self._version} and this worker is {offer.version[:40]}; install one version"
        if offer.joining and not reports:
            if mismatch:
                self._emit(Send(worker, Rejected(refusal)))
            else:
                self._join(worker, offer.joining, now)
        elif not offer.joining and (mismatch or member.draining != offer.draining):
            member.draining = True
            self._emit(Send(worker, Drain(refusal * mismatch)))
        self._admit(now)

    def handle(self, worker: str, news: News, now: float) -> None:
        if part := self.part(worker, news.job):
            execution, share = self._executions[part[0].id], part[1]
            execution.handle(share, news, execution.time(now))
            self._review(execution, now)
            if share.done or execution.worlds.waiting or isinstance(news, WorldDone):
                self._admit(now)

    def drain(self, worker: str, now: float) -> None:
        """It has said that it drains."""
        self.members[worker].draining = self.members[worker].knows_it_drains = True
        self._admit(now)

    def ask_to_drain(self, worker: str, now: float) -> None:
        self.members[worker].draining = True
        self._emit(Send(worker, Drain()))
        self._admit(now)

    def worker_stopping(self, worker: str, now: float, force: bool = False) -> None:
        member = self.members[worker]
        for execution, share in self._shares_of(member):
            execution.worker_stopping(share, f"worker {member.offer.name} was stopped", force)
        self.drain(worker, now)

    def leave(self, worker: str, now: float) -> None:
        member = self.members[worker]
        self._remove(member, f"worker {member.offer.name} was stopped", now, orderly=not member.busy)
        self._admit(now)

    def heard(self, worker: str, when: float, connected: bool = True) -> None:
        if member := self.members.get(worker):
            member.last_heard = max(member.last_heard, when)
            member.connected = connected

    def silent_tasks(self, now: float) -> list[str]:
        tasks = (member for member in self.members.values() if member.offer.joining)
        return [member.offer.worker for member in tasks if now - member.last_heard > _MISSED_HEARTBEAT_SECONDS]

    def acknowledged(self, worker: str, when: float) -> None:
        member = self.members[worker]
        member.last_acknowledged = max(member.last_acknowledged, when)

    def restart_clocks(self, now: float) -> None:
        """The broker itself was away, so the workers' silence means nothing."""
        for member in self.members.values():
            member.last_heard = now

    def tick(self, now: float) -> None:
        for member in list(self.members.values()):
            self._note_suspension(member, now)
            if now - self._last_sign_of_life(member, now) >= self._failure_timeout:
                why = f"worker {member.offer.name} was lost: not heard from for {self._failure_timeout:g} s"
                self._remove(member, why, now, orderly=False)
        for record in list(self._gatherings.values()):
            if record.state == "queued" and record.gathering and (ending := gathering.overdue(record.gathering, now)):
                self._finish(record, ending, now)
        self._admit(now)

    def part(self, worker: str, attempt: str) -> tuple[Record, Share] | None:
        """The job that a worker speaks of and its share, unless the job has ended or gone on without it."""
        record = self.records.get(job_of(attempt))
        share = record.share_of(worker) if record and record.attempt == attempt else None
        return (record, share) if record and share and not share.lost else None

    def view(self, record: Record, now: float) -> Job:
        return record.view(self.queue_reasons(now)(record))

    def queue_reasons(self, now: float) -> Callable[[Record], str]:
        """Says why jobs wait, for as long as nothing happens. Many cost little more than one."""
        first = functools.cache(lambda: self._first(now))
        of_shape = functools.cache(lambda shape: self._why_queued(shape, first(), now))

        def reason(record: Record) -> str:
            if record.state != "queued":
                return ""
            if record.gathering:
                return f"waits for {gathering.missing(record.gathering)} to join"
            return of_shape(shape_of(record))

        return reason

    def present(self, now: float) -> list[Member]:
        """Without the workers that have gone quiet and been started again under their names.

        Two live workers may share a name, so the earlier one still has its failure timeout before its jobs fail.
        """
        live = [each for each in self.members.values() if each.connected and each.state(now) != "silent"]
        names, ids = {each.offer.name for each in live}, {each.offer.worker for each in live}
        return [each for worker, each in self.members.items() if worker in ids or each.offer.name not in names]

    def workers(self, now: float) -> list[Worker]:
        return sorted((member.view(now, self._wall) for member in self.present(now)), key=lambda each: each.name)

    def _enrol(self, record: Record) -> None:
        self.records[record.id] = record
        self._queue.enrol(record)
        if record.state == "queued" and record.gathering is None:
            self._queue.add(record)

    def _shares_of(self, member: Member) -> Iterator[tuple[Execution, Share]]:
        for job in list(member.busy):
            execution = self._executions[job]
            if share := execution.record.share_of(member.offer.worker):
                yield execution, share

    def _note_suspension(self, member: Member, now: float) -> None:
        if member.registered:
            suspended = now - member.last_heard > SILENT_SECONDS >= now - member.last_acknowledged
            for execution, share in self._shares_of(member):
                if share.suspended != suspended:
                    share.suspended = suspended
                    self._emit(Changed(execution.record))

    def _last_sign_of_life(self, member: Member, now: float) -> float:
        """A suspended task is waited for until its job is stopped. It cannot dial a broker that has restarted."""
        shares = list(self._shares_of(member))
        if any(execution.record.stop is not None for execution, _ in shares):
            return member.last_heard
        if not member.registered and any(share.suspended for _, share in shares):
            return now
        return max(member.last_heard, member.last_acknowledged)

    def _why_queued(self, shape: Shape, first: Record | None, now: float) -> str:
        ranks, each = shape
        size = ranks * each
        needs = f"needs {size} slot{'s' * (size != 1)}{f' in groups of {each} on one worker' * (each > 1)}"
        if size > (capacity := self._capacity(each, now) * each):
            return f"{needs}; the cluster has {f'only {capacity}' if self._capacity(1, now) else 'no workers'}"
        free = sum(member.free(now) // each * each for member in self.members.values())
        if size <= free and self.paused:
            return self.paused
        if size > free or first is None or shape_of(first) == shape:
            return f"{needs}, {free} free"
        return f"{needs}, {free} free, but job {first.id} came first and needs {_slots(first)}"

    def _capacity(self, slots_per_rank: int, now: float) -> int:
        """In ranks."""
        return sum(member.slots // slots_per_rank for member in self.present(now) if member.takes_jobs)

    def _first(self, now: float) -> Record | None:
        """The head of the queue, without the jobs that the cluster cannot hold."""
        capacity = functools.cache(self._capacity)
        return self._queue.first(lambda shape: now < self._settled_at or shape[0] <= capacity(shape[1], now))

    def _admit(self, now: float) -> None:
        for execution in [each for each in self._executions.values() if each.worlds.waiting]:
            for waiting in list(execution.worlds.waiting):
                if execution.worlds.can_add:
                    self._spawn(execution, waiting, now)
        while not self.paused and (record := self._first(now)):
            each = record.spec.options.slots_per_rank
            free = {worker: room for worker, member in self.members.items() if (room := member.free(now) // each)}
            if record.spec.size > sum(free.values()):
                return
            self._place(record, pack(record.spec.size, free), now)

    def _place(self, record: Record, counts: dict[str, int], now: float) -> None:
        record.move_to("running")
        self._queue.refresh(record)
        record.started_at = self._wall(now)  # Until its workers say when they started it.
        record.secret = self._random_bytes(_SECRET_BYTES)
        for worker, count in counts.items():
            share = self.members[worker].share(range(len(record.ranks), len(record.ranks) + count))
            self.members[worker].busy[record.id] = count * record.spec.options.slots_per_rank
            record.shares.append(share)
            record.ranks += [Rank(rank=rank, worker=share.name) for rank in share.ranks]
        self._emit(Changed(record))
        execution = self._executions[record.id] = Execution(record, self._emit, self._wall(now) - now)
        record.universe_size = rooms.universe_size(record, self.members, now)
        self._prepare(execution)

    def _spawn(self, execution: Execution, waiting: Waiting, now: float) -> None:
        record, worlds = execution.record, execution.worlds
        if record.ranks[waiting.asker].state != "running" or worlds.is_given_up(waiting.asker):
            worlds.waiting.remove(waiting)
            return
        try:
            decision = spawning.decide(execution, waiting, self.members, now, now >= self._settled_at)
        except NoRoom as problem:
            worlds.refuse(waiting, str(problem))
            return
        if decision is None:
            return
        placed, hosts = decision
        shares = {share.worker: share for share in record.shares if not share.done}
        fresh = {worker: self.members[worker].share(()) for worker in set().union(*placed) - shares.keys()}
        shares |= fresh
        worlds.hosts = list(dict.fromkeys([*worlds.hosts, *hosts]))
        worlds.add(waiting, [[shares[worker] for worker in workers] for workers in placed])
        self._count_slots(record)
        self._prepare(execution)
        for share in fresh.values():
            execution.tell_notices(share)

    def _prepare(self, execution: Execution) -> None:
        for share in execution.record.shares:
            if not share.done:
                execution.worlds.prepare(share, self._crowding(self.members[share.worker]))

    def _count_slots(self, record: Record) -> None:
        for share in record.shares:  # A worker's latest comes last.
            if member := self.members.get(share.worker):
                member.busy[record.id] = record.slots_of(share)
                if share.done:
                    del member.busy[record.id]

    def _crowding(self, member: Member) -> Crowding:
        machine, cpus = member.offer.machine, set(member.offer.cpus)
        neighbours = [
            each
            for each in self.members.values()
            if each is member or (machine and each.offer.machine == machine and not cpus.isdisjoint(each.offer.cpus))
        ]
        earlier = takewhile(lambda each: each is not member, neighbours)
        return Crowding(sum(sum(each.busy.values()) for each in neighbours), sum(each.slots for each in earlier))

    def _review(self, execution: Execution, now: float) -> None:
        record = execution.record
        execution.worlds.advance(execution.time(now))
        self._count_slots(record)
        if not execution.done:
            return
        del self._executions[record.id]
        if record.ending or record.launched:
            mistakes = self.count_mistakes(record) if record.spec.options.check else 0
            self._finish(record, endings.final(record, mistakes), now)
            return
        for share in record.shares:
            self._emit(Send(share.worker, Release(record.attempt)))
        record.move_to("queued")
        record.requeued += 1
        record.shares, record.ranks, record.started_at, record.stop = [], [], None, None
        record.worlds = []
        self._queue.add(record)
        self._emit(Changed(record))

    def _finish(self, record: Record, ending: Ending, now: float) -> None:
        record.move_to(ending.state)
        ends = [share.ended_at for share in record.shares if share.ended_at is not None and record.launched]
        record.ending = ending
        record.finished_at = max(*(ends or [self._wall(now)]), record.started_at or record.submitted_at)
        del self.records[record.id]
        self._queue.forget(record)
        self._emit(Finished(record))
        workers = list(dict.fromkeys(share.worker for share in record.shares))
        if record.gathering:
            del self._gatherings[record.gathering.key]
            workers = [task.worker for task in record.gathering.tasks.values()]
        for worker in workers:
            self._emit(Send(worker, Release(record.attempt, ending.exit_code, ending.reason)))

    def _remove(self, member: Member, why: str, now: float, *, orderly: bool) -> None:
        worker, joining = member.offer.worker, member.offer.joining
        del self.members[worker]
        self._emit(Removed(worker, member.offer.name, "" if orderly else why))
        if not orderly and all(each.offer.name != member.offer.name for each in self.members.values()):
            self._forget_lost(member.offer.name)
            self.lost.append(structs.replace(member.view(now, self._wall), state="lost", free=0, jobs=[]))
        for execution, share in self._shares_of(member):
            last_seen = execution.time(member.last_heard) if member.registered else execution.record.seen_at
            execution.lose(share, why, last_seen)
            self._review(execution, now)
        record = self._gatherings.get(joining.key) if joining else None
        if record and record.gathering and record.state == "queued":
            tasks = {index: task for index, task in record.gathering.tasks.items() if task.worker != worker}
            emptied = record.gathering.tasks and not tasks
            record.gathering.tasks = tasks
            if emptied:
                self._finish(record, Ending("worker_lost", why, statuses.OWN_FAILURE), now)

    def _forget_lost(self, name: str) -> None:
        self.lost = deque((each for each in self.lost if each.name != name), _LOST_WORKERS_KEPT)

    def _join(self, worker: str, joining: Joining, now: float) -> None:
        if joining.index >= joining.count:
            self._emit(Send(worker, Rejected(f"a job of {joining.count} tasks has no task {joining.index}")))
            return
        record = self._gatherings.get(joining.key) or self.draft(joining.spec, now)
        self.records[record.id] = self._gatherings[joining.key] = record
        tasks = record.gathering = record.gathering or Gathering(joining.key, joining.count, joining.wait_seconds, now)
        if objection := gathering.objection(record, tasks, worker, joining):
            self._emit(Send(worker, Rejected(objection)))
        elif record.state == "queued":
            former = tasks.tasks.get(joining.index)
            if former and former.worker != worker:  # The outside scheduler has restarted the task.
                self._emit(Send(former.worker, Rejected(f"another process has joined as task {joining.index}")))
            gathering.add_task(record, tasks, worker, joining)
            self._emit(Changed(record))
            if len(tasks.tasks) < tasks.count:
                return
            try:
                check_options(structs.asdict(record.spec.options), record.spec.size)
            except InvalidOption as error:
                self._finish(record, Ending("start_failed", error.for_command_line, statuses.BAD_USAGE), now)
            else:
                self._place(record, gathering.ranks_by_worker(tasks), now)


def _slots(record: Record) -> int:
    return record.spec.size * record.spec.options.slots_per_rank
