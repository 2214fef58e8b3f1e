"""The scheduler against model workers, through random restarts and losses."""

import random

import pytest

from support.model_worker import ModelWorker
from support.scheduling import TIMEOUT, Rig
from tagwire_broker.scheduling.instructions import Removed, Send
from tagwire_common.protocol import messages as m


@pytest.mark.parametrize("seed", range(150))
def test_every_job_ends_and_no_rank_runs_twice_through_restarts_and_losses(seed):
    rng = random.Random(seed)
    workers = {name: ModelWorker(rng.randint(2, 4)) for name in "abc"}
    rig = Rig()
    jobs, starts = [], []

    def route():
        for each in rig.seen:
            if isinstance(each, Send) and workers[each.worker].connected:
                workers[each.worker].inbox.append(each.message)
            elif isinstance(each, Removed):
                workers[each.worker].connected = False
        rig.seen.clear()

    def step(name):
        worker = workers[name]
        if not worker.connected:
            worker.inbox, worker.outbox, worker.connected = [], [], True
            rig.register(name, *worker.reports(), slots=worker.slots)
        elif worker.inbox and rng.random() < 0.7:
            worker.obey(worker.inbox.pop(0), starts)
        elif worker.outbox:
            if not isinstance(news := worker.outbox.pop(0), m.Output):
                rig.say(name, news)
        else:
            worker.work(rng)
        route()

    for _ in range(400):
        dice, name = rng.random(), rng.choice("abc")
        if dice < 0.06:
            jobs.append(rig.submit(rng.randint(1, 6), on_failure=rng.choice(["abort", "continue"])))
        elif dice < 0.07 and jobs:
            rig.cancel(rng.choice(jobs))
        elif dice < 0.08:
            rig.restart()
            for worker in workers.values():
                worker.connected = False
        elif dice < 0.09:
            workers[name].connected = False
        elif dice < 0.10:
            rig.pass_time(TIMEOUT, silent=[name])
        route()
        step(name)
    for _ in range(3000):
        if not rig.scheduler.records and all(each.connected and not each.inbox for each in workers.values()):
            break
        rig.pass_time(0.1)
        route()
        for name in workers:
            step(name)

    assert rig.finished.keys() == set(jobs)
    assert len(starts) == len(set(starts))
    assert not any(member.busy for member in rig.scheduler.members.values())
    assert not any(worker.jobs for worker in workers.values())
    for job in rig.finished.values():
        if job.state == "succeeded":
            assert all((job.id, rank) in starts for rank in range(job.ranks) if rank not in job.lost_ranks)
