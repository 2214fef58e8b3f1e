"""A worker with no processes, for tests of the broker's decisions."""

from tagwire_common.protocol import messages as m


class ModelWorker:
    """Follows the protocol, and loses what is in flight whenever its session ends."""

    def __init__(self, slots):
        self.slots = slots
        self.jobs = {}
        self.inbox, self.outbox = [], []
        self.connected = False

    def reports(self):
        return [
            m.JobReport(name, job["ranks"], [job["prepared"]], list(job["exits"]), job["done"])
            for name, job in self.jobs.items()
        ]

    def obey(self, order, starts):
        job = self.jobs.get(getattr(order, "job", None))
        match order:
            case m.Registered():
                self.jobs = {name: job for name, job in self.jobs.items() if name not in order.forget}
            case m.Prepare():
                fresh = {"ranks": order.ranks, "started": False, "exits": [], "done": None}
                self.outbox.append(m.Prepared(order.job, []))
                self.jobs.setdefault(order.job, fresh | {"prepared": self.outbox[-1]})
                assert sum(len(job["ranks"]) for job in self.jobs.values() if not job["done"]) <= self.slots
            case m.Start() if not job["started"] and not job["done"]:
                job["started"] = True
                starts += [(order.job.partition(".")[0], rank) for rank in job["ranks"]]
            case m.Stop():
                self.outbox.append(m.JobDone(order.job))
                if job:
                    job["done"] = self.outbox[-1]
            case m.Release():
                self.jobs.pop(order.job, None)

    def work(self, rng):
        for name, job in self.jobs.items():
            if job["started"] and not job["done"]:
                rank = job["ranks"][len(job["exits"])]
                self.outbox.append(m.Output(name, rank, 0, "stdout", b"%d\n" % rank, 1.0))
                job["exits"].append(m.RankExited(name, rank, int(rng.random() < 0.05)))
                self.outbox.append(job["exits"][-1])
                if len(job["exits"]) == len(job["ranks"]):
                    job["done"] = m.JobDone(name)
                    self.outbox.append(job["done"])
