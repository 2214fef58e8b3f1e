"""Drives the scheduler with a fake clock."""

import random

import msgspec

from tagwire_broker.scheduling import endings
from tagwire_broker.scheduling.instructions import Changed, Finished, Send
from tagwire_broker.scheduling.record import Record
from tagwire_broker.scheduling.scheduler import Scheduler
from tagwire_common.protocol import messages as m
from tagwire_common.spec import Program, RunOptions, RunSpec

TIMEOUT = 10


def spec_of(size, **options):
    return RunSpec(programs=[Program(["p.py"], size)], options=RunOptions(**options))


class Rig:
    """Stores records as the broker does, so that `restart` loses all else."""

    def __init__(self, **slots):
        self.now = 1000.0
        self.wall_offset = 0.0
        self.random = random.Random(1)
        self.scheduler = Scheduler(TIMEOUT, self.random.randbytes, lambda now: now + self.wall_offset, "")
        self.slots = slots
        self.stored = {}
        self.finished = {}
        self.seen = []
        for worker in slots:
            self.register(worker)

    def obey(self):
        while self.scheduler.instructions:
            self.seen.append(instruction := self.scheduler.instructions.popleft())
            if isinstance(instruction, Changed) and instruction.record.finished_at is None:
                self.stored[instruction.record.id] = msgspec.json.encode(instruction.record)
            elif isinstance(instruction, Finished):
                assert instruction.record.id not in self.finished
                self.stored.pop(instruction.record.id, None)
                self.finished[instruction.record.id] = instruction.record.view()

    def register(self, worker, *jobs, **fields):
        fields = {"slots": self.slots.get(worker, 1), "host": "127.0.0.1", "name": worker, "version": ""} | fields
        self.scheduler.register(m.Register(worker=worker, jobs=list(jobs), **fields), self.now)
        self.obey()

    def join(self, worker, index, count, ranks=1, jobs=()):
        self.register(worker, *jobs, slots=ranks, joining=m.Joining("slurm-7", index, count, spec_of(ranks), 30))

    def submit(self, size, **options):
        record = self.scheduler.draft(spec_of(size, **options), self.now)
        self.stored[record.id] = msgspec.json.encode(record)
        self.scheduler.submit(record, self.now)
        self.obey()
        return record.id

    def start(self, size, **options):
        job = self.submit(size, **options)
        self.prepare(job)
        return job

    def prepare(self, job):
        for share in self.scheduler.records[job].shares:
            self.say(share.worker, m.Prepared(job, [f"tcp://{share.host}:{9000 + rank}" for rank in share.ranks]))

    def say(self, worker, *news):
        for each in news:
            self.scheduler.handle(worker, each, self.now)
        self.obey()

    def complete(self, job):
        for share in self.scheduler.records[job].shares:
            self.say(share.worker, *(m.RankExited(job, rank, 0) for rank in share.ranks), m.JobDone(job))

    def cancel(self, job, mode="interrupt", graceful=False):
        self.scheduler.stop(job, endings.CANCELLED, mode, self.now, graceful)
        self.obey()

    def pass_time(self, seconds, silent=()):
        self.now += seconds
        for worker in self.scheduler.members.keys() - set(silent):
            self.scheduler.heard(worker, self.now)
        self.scheduler.tick(self.now)
        self.obey()

    def restart(self):
        self.scheduler = Scheduler(TIMEOUT, self.random.randbytes, lambda now: now + self.wall_offset, "")
        self.scheduler.restore([msgspec.json.decode(each, type=Record) for each in self.stored.values()], self.now)
        self.seen.clear()

    def job(self, job):
        return self.finished.get(job) or self.scheduler.view(self.scheduler.records[job], self.now)

    def sent(self, worker, kind):
        sends = [each.message for each in self.seen if isinstance(each, Send) and each.worker == worker]
        return [message for message in sends if isinstance(message, kind)]

    def told(self, worker):
        return [each.message for each in self.sent(worker, m.TellRanks)]
