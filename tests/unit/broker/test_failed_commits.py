"""The real service and store against model workers. Each commit fails in turn, and the broker then restarts."""

import contextlib
import itertools
import random
import sqlite3

import pytest
from msgspec import structs

from support.model_worker import ModelWorker
from tagwire_broker import JobSpec, StoreError
from tagwire_broker.api import protocol
from tagwire_broker.service import Service
from tagwire_broker.store.database import Database
from tagwire_common.protocol import messages as m
from tagwire_common.system.loop import Loop
from tagwire_common.version import VERSION


class Link:
    """A model worker's session. As the real one does, it keeps output until the broker has stored it."""

    def __init__(self, name, slots):
        self.name, self.worker = name, ModelWorker(slots)
        self.unacknowledged = []
        self.last_heard = float("inf")

    def is_connected(self):
        return True

    def send(self, order):
        self.worker.inbox.append(order)

    def close(self):
        raise AssertionError("no worker is ever lost here")

    def register(self, broker):
        worker = self.worker
        unsent = [each for each in worker.outbox if isinstance(each, m.Output)]
        worker.inbox, worker.outbox, self.unacknowledged = [], self.unacknowledged + unsent, []
        reports = worker.reports()
        if worker.outbox:
            worker.outbox += [report.done for report in reports if report.done]
            reports = [structs.replace(report, done=None) for report in reports]
        offer = m.Register(worker=self.name, name=self.name, version=VERSION, slots=worker.slots, host="", jobs=reports)
        broker.worker_said(self, offer)


class Run:
    def __init__(self, path, seed, failing, error, monkeypatch):
        self.path, self.failing, self.error = path, failing, error
        self.rng = random.Random(seed)
        self.links = [Link("a", 2), Link("b", 2)]
        self.commits, self.broken, self.has_failed = 0, False, False
        self.starts, self.jobs, self.never_to_run, self.seen_finished = [], [], set(), {}
        monkeypatch.setattr(Database, "write", lambda database, work, **options: self.write(database, work, options))

    def write(self, database, work, options, write=Database.write):
        """The failure comes after the work, where a commit's would."""
        self.commits += 1
        if self.commits == self.failing:
            self.broken = self.has_failed = True

        def doomed():
            work()
            error = sqlite3.OperationalError("planted")
            error.sqlite_errorcode = self.error
            raise error

        return write(database, doomed if self.broken else work, **options)

    @contextlib.contextmanager
    def broker(self):
        self.broken = False
        with (
            contextlib.closing(Loop()) as self.loop,
            contextlib.closing(Service(self.loop, "127.0.0.1:0", "token", store_path=self.path)) as self.service,
        ):
            for link in self.links:
                link.register(self.service.broker)
            yield

    def ask(self, request):
        replies = []
        with contextlib.suppress(StoreError):
            list(self.service.handlers.answer(request, replies.append, b""))
        return replies[0] if replies else None

    def act(self, wishes):
        if wishes.pop() == "submit":
            spec = JobSpec(ranks=self.rng.randint(1, 4), command=["p.py"])
            if job := self.ask(protocol.Submit(self.rng.randbytes(8).hex(), spec)):
                self.jobs.append(job.id)
        elif self.jobs:
            record = self.service.broker.scheduler.records.get(self.jobs[-1])
            was_queued = record and record.state == "queued"
            if self.ask(protocol.Cancel(self.jobs[-1], force=True)) and was_queued:
                self.never_to_run.add(self.jobs[-1])

    def step(self):
        link = self.rng.choice(self.links)
        worker = link.worker
        if worker.inbox:
            worker.obey(worker.inbox.pop(0), self.starts)
        elif worker.outbox:
            news = worker.outbox.pop(0)
            link.unacknowledged += [news] * isinstance(news, m.Output)
            self.service.broker.worker_said(link, news)
        else:
            worker.work(self.rng)
        if self.rng.random() < 0.5:
            self.loop.run_once(0)
            if self.service._store_output():
                link.unacknowledged.clear()
        for job in map(self.service.handlers.job, self.jobs):
            if job.finished or job.id in self.seen_finished:
                assert self.seen_finished.setdefault(job.id, job) == job

    def go(self):
        wishes = ["submit", "cancel", "submit", "submit", "cancel", "submit", "submit"]
        with self.broker():
            steps_left = self.rng.choice([0, 5, 60])
            while (steps_left or not self.broken) and (wishes or self.service.broker.scheduler.records):
                if wishes and self.rng.random() < 0.2:
                    self.act(wishes)
                self.step()
                steps_left -= self.broken and steps_left > 0
        self.failing = None
        with self.broker():
            while self.service.broker.scheduler.records or any(link.worker.jobs for link in self.links):
                self.step()
            self.check()

    def check(self):
        assert len(self.starts) == len(set(self.starts))
        assert self.never_to_run.isdisjoint(job for job, _ in self.starts)
        assert [job.id for job in self.ask(protocol.ListJobs()).items] == self.jobs[::-1]
        for job in map(self.service.handlers.job, self.jobs):
            assert job.finished and job.cause in (None, "exit", "cancelled")
            if job.state == "succeeded":
                output = sorted(chunk.data for chunk in self.ask(protocol.GetLogs(job.id)).chunks)
                assert output == [b"%d\n" % rank for rank in range(job.ranks)]


@pytest.mark.parametrize("error", [sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL], ids=["locked", "full"])
@pytest.mark.parametrize("seed", range(3))
def test_no_job_runs_twice_or_after_its_cancellation_and_nothing_told_is_taken_back(seed, error, tmp_path, monkeypatch):
    monkeypatch.setattr("tagwire_broker.store.reserve.RESERVE_BYTES", 0)
    for failing in itertools.count(1):
        run = Run(tmp_path / f"{failing}.db", seed, failing, error, monkeypatch)
        run.go()
        if not run.has_failed:
            break
    assert failing > 15
