"""One job runs from start to end while short ones come and go beside it, each meeting a fault in bad weather.

host-0 and host-1 have the steady job's four ranks and two of each short job's, and are never killed or given up.
host-2 has the short job's other two.
"""

import contextlib
import os
import random
import signal
import statistics
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from support.processes import is_alive, memory_of, no_leaks, wait_until
from system.network.network import LINKS
from system.network.testbed import Testbed

MIB = 1 << 20
# Flat is growth of at most this much between the second and the last quarter of a process's life.
MEMORY_SLACK = 16 * MIB
DESCRIPTOR_SLACK = 4

_FAULTS = ("restart_broker", "kill_rank", "short_partition", "kill_worker", "abort_job", "long_partition")
_WEATHERS = ("loss and resets", "resets", "loss", "calm")
_EXPENDABLE = 2


@dataclass
class Trend:
    seconds: float
    memory: tuple[float, float]
    descriptors: tuple[int, int]

    @property
    def flat(self):
        return (
            self.memory[1] - self.memory[0] <= MEMORY_SLACK
            and self.descriptors[1] - self.descriptors[0] <= DESCRIPTOR_SLACK
        )


class Sampler:
    """Notes the memory and descriptors of the processes that `pids()` names."""

    def __init__(self, pids):
        self._pids = pids
        self._samples = defaultdict(list)
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    def trends(self):
        """For each name, of its latest process. Descriptors are the fewest seen, as short jobs hold some for a time."""
        trends = {}
        for (name, _), samples in self._samples.items():
            quarter = len(samples) // 4
            if quarter:
                parts = samples[quarter : 2 * quarter], samples[-quarter:]
                memory = tuple(statistics.median(sample[1] for sample in part) for part in parts)
                descriptors = tuple(min(sample[2] for sample in part) for part in parts)
                trends[name] = Trend(samples[-1][0] - samples[0][0], memory, descriptors)
        return trends

    def _sample(self):
        while not self._over.wait(0.25):
            for name, pid in self._pids().items():
                with contextlib.suppress(OSError, StopIteration):  # It has just been killed.
                    sample = time.monotonic(), memory_of(pid), len(os.listdir(f"/proc/{pid}/fd"))
                    self._samples[name, pid].append(sample)


class Chaos:
    """`run` raises AssertionError at the first broken promise. `pause` is the seconds between rounds of traffic."""

    def __init__(self, folder, seed=0, pause=0.5, failure_timeout=10.0, say=print):
        self.counts = Counter()
        self.trends = {}
        self._folder = Path(folder)
        self._luck = random.Random(seed)
        self._pause = pause
        self._failure_timeout = failure_timeout
        self._say = say

    def run(self, seconds):
        """Every fault comes at least once, however short the time."""
        with no_leaks(), Testbed(self._folder, 3, self._failure_timeout) as testbed:
            self._testbed, self._network = testbed, testbed.network
            testbed.start_workers({0: 3, 1: 3})
            self._steady = steady = testbed.traffic(4, "--pause", self._pause)
            testbed.start_workers({_EXPENDABLE: 2})
            began = time.monotonic()
            with Sampler(self._watched) as sampler:
                for number, (fault, weather) in enumerate(self._plan(began, seconds)):
                    self._say(f"{time.monotonic() - began:7.1f} s  {number + 1:3}  {fault} in {weather}")
                    self._episode(fault, weather)
            steady.finish()
            self._count(steady)
            self.trends = sampler.trends()
            self.counts.update({"packets dropped": self._network.dropped, "connections reset": self._network.resets})
            self._stop_daemons()

    def _plan(self, began, seconds):
        """The broker is spared in the second half, so that one lives long enough to show a leak."""
        for number, fault in enumerate(_FAULTS):
            yield fault, _WEATHERS[number % len(_WEATHERS)]
        while (elapsed := time.monotonic() - began) < seconds:
            yield self._luck.choice(_FAULTS[elapsed > seconds / 2 :]), self._luck.choice(_WEATHERS)

    def _episode(self, fault, weather):
        testbed = self._testbed
        with contextlib.ExitStack() as stack:
            if "loss" in weather:
                stack.enter_context(self._network.loss(5))
            if "resets" in weather:
                stack.enter_context(self._network.resetting(random.Random(self._luck.random()), 1.0))
            policy = "abort" if fault == "abort_job" else "continue"
            job = testbed.traffic(4, "--pause", self._pause, on_failure=policy)
            time.sleep(self._luck.uniform(0, 0.5))
            lost = getattr(self, f"_{fault}")(job)
            if policy == "continue":
                job.advance(ranks=set(range(job.ranks)) - set(lost))
                job.finish(lost)
            self._steady.advance()
        wait_until(lambda: not any(map(is_alive, job.pids)), f"the ranks of job {job.id} to end")
        self._count(job)
        self.counts[fault] += 1

    def _restart_broker(self, job):
        self._testbed.broker.kill()
        job.advance()
        self._testbed.start_broker()
        return []

    def _kill_rank(self, job):
        victims = self._luck.sample(range(job.ranks), self._luck.choice([1, 2]))
        for victim in victims:
            os.kill(job.pids[victim], signal.SIGKILL)
            time.sleep(self._luck.uniform(0, 0.05))  # So the second may die during the recovery from the first.
        return victims

    def _abort_job(self, job):
        victim = self._luck.randrange(job.ranks)
        os.kill(job.pids[victim], signal.SIGKILL)
        ended = self._testbed.client.wait(job.id, 60)
        assert (ended.state, ended.cause, ended.failed_rank) == ("failed", "signal", victim), ended
        return [victim]

    def _short_partition(self, job):
        links = self._luck.choice([LINKS, LINKS[:1], LINKS[1:]])
        with self._network.partition(self._luck.choice(self._network.hosts), links):
            time.sleep(self._luck.uniform(0.5, self._failure_timeout / 3))
        return []

    def _long_partition(self, job):
        with self._network.partition(self._network.hosts[_EXPENDABLE]):
            return self._await_loss(job)

    def _kill_worker(self, job):
        self._testbed.workers[_EXPENDABLE].kill()
        lost = self._await_loss(job)
        self._testbed.start_workers({_EXPENDABLE: 2})
        return lost

    def _await_loss(self, job):
        client = self._testbed.client
        lost = [rank.rank for rank in client.job(job.id).placement if rank.worker == f"host-{_EXPENDABLE}"]
        wait_until(lambda: client.job(job.id).lost_ranks, "the worker to be given up", self._failure_timeout + 10)
        return lost

    def _watched(self):
        testbed = self._testbed
        daemons = {"broker": testbed.broker.pid} | {f"worker host-{n}": testbed.workers[n].pid for n in (0, 1)}
        return daemons | {f"steady rank {rank}": pid for rank, pid in enumerate(self._steady.pids)}

    def _count(self, job):
        self.counts.update({"jobs": 1, "messages checked": job.total("messages"), "bytes checked": job.total("bytes")})
        self.counts["frames sent again"] += self._testbed.client.metrics(job.id).totals.get("retransmissions", 0)

    def _stop_daemons(self):
        """They must go quietly when asked to, and none may have met an exception."""
        for daemon in (*self._testbed.workers.values(), self._testbed.broker):
            daemon.signal(signal.SIGTERM)
            daemon.wait().check()
        for daemon in self._testbed.daemons:
            assert "Traceback" not in daemon.stderr, daemon.stderr
