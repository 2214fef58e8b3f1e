"""Runs one scenario to its end, and checks the promises."""

import mmap
from contextlib import ExitStack
from random import Random
from typing import NamedTuple

from simulation.judge import Judge
from simulation.ledger import Ledger, Violation
from simulation.network import Clock, Network, Pipe
from simulation.node import Node
from simulation.scenario import MS, scenario_for
from simulation.windows import SharedWindow
from tagwire._native import states
from tagwire._rank.segment import Segment
from tagwire_broker import diagnosis
from tagwire_common.protocol.messages import RankExited

PATIENCE_NS = 600_000 * MS
"""Of simulated time. Faults end within seconds."""


class Shared(NamedTuple):
    memory: mmap.mmap
    eventfds: list[int]


class World(ExitStack):
    """The ranks, and the broker that tells them of each other's ends over connections that keep order."""

    def __init__(self, scenario, random):
        super().__init__()
        self.scenario = scenario
        self.random = random
        self.clock = Clock()
        self.network = Network(self.clock, random, scenario)
        self.ledger = Ledger()
        self.judge = Judge(self)
        self.retired = []
        """Send buffers that have been overwritten. Freed ones could hold anything, which no seed would replay."""
        self.dead = set()
        self.known_dead = set()
        self.revoked = False
        self.cause = None
        """Of the deadlock in which the run ended."""
        self.up, self.down = ([Pipe(self.clock, random, scenario.latency) for _ in range(scenario.size)] for _ in "ud")
        self.window = SharedWindow(self) if scenario.has_window else None
        self.nodes = []
        for local_ranks in scenario.workers:
            shared = self._share_memory(len(local_ranks)) if local_ranks[1:] else None
            self.nodes += [Node(self, rank, local_ranks, shared) for rank in local_ranks]

    @classmethod
    def from_seed(cls, seed, has_window=False):
        random = Random(seed)
        return cls(scenario_for(random, has_window), random)

    @property
    def stuck(self):
        return [node.rank for node in self.nodes if node.status is None]

    def run(self, rounds=8):
        latency = self.scenario.latency
        for node in self.nodes:
            node.wake_at(self.random.randint(0, 3 * latency))
        for rank, (when, status) in self.scenario.deaths.items():
            self.clock.at(when, self._kill, self.nodes[rank], status)
        first_round, pause = self.random.randint(0, 10 * latency), self.random.randint(1, 3 * latency)
        self.clock.at(first_round, self.judge.watch, pause, rounds)
        self._run_until_quiet()
        self.ledger.check_order(self.dead)
        if self.stuck:
            self._check_stuck()
        self.judge.check_claims()
        self._check_accounts()

    def on_end(self, node):
        self.up[node.rank].send(self._announce_end, node)

    def revoke(self, node):
        if not node.engine.failures.is_revoked(0):
            self.revoked = True
            node.on_revoke()
            self.up[node.rank].send(self._tell_all, Node.on_revoke)

    def note_failure(self, posted, receive):
        blames_the_living = receive.failure == states.PEER_FAILED and receive.culprit not in self.dead
        if blames_the_living and not self.nodes[posted.rank].engine.leaving:
            raise Violation("failure", f"{posted} failed on rank {receive.culprit}, which has not died")

    def _kill(self, node, status):
        if node.status is None:
            self.judge.on_death()
            self.dead.add(node.rank)
            node.end(status)

    def _announce_end(self, node):
        if node.rank in self.dead:
            self.known_dead.add(node.rank)
        self._tell_all(Node.on_peer_ended, node.rank, node.status != 0, but=node)

    def _tell_all(self, order, *arguments, but=None):
        for node in self.nodes:
            if node is not but and node.status is None:
                self.down[node.rank].send(node.tell, order, node, *arguments)

    def _share_memory(self, ranks):
        segment = Segment.create(ranks)
        self.callback(segment.close)
        return Shared(mmap.mmap(segment.memory, 0), segment.eventfds)

    def _run_until_quiet(self):
        if not self.clock.run(until=self.clock.now + PATIENCE_NS):
            raise Violation("completion", f"ranks {self.stuck} are still busy long after the faults stopped")

    def _check_stuck(self):
        stuck = self.stuck
        self.judge.begin_round(then=self.judge.begin_round)
        self._run_until_quiet()
        report = self.judge.report
        if (self.scenario.sound and not self.dead) or self.revoked or self.stuck != stuck:
            raise Violation("completion", f"ranks {stuck} are stuck for no reason\n{diagnosis.render(report)}")
        if any(need.peer is not None and self.nodes[need.peer].status for rank in report.ranks for need in rank.needs):
            raise Violation("completion", f"a call waits for a dead rank\n{diagnosis.render(report)}")
        self.judge.check_stuck(stuck, report)
        self.cause = report.findings[0].cause

    def _check_accounts(self):
        readings = [node.telemetry() for node in self.nodes]
        if any(reading.counters["refused_frames"] for reading in readings):
            raise Violation("intact", "a rank refused a frame that another had sent")
        if self.dead or self.stuck:
            return
        if self.window:
            self.window.check_totals()
        lost = self.ledger.unreceived()
        if self.scenario.sound and lost:
            raise Violation("exactly once", f"{lost[0]} never arrived")
        left = [name for reading in readings for name, value in reading.gauges.items() if value and "send" not in name]
        if self.scenario.sound and left:
            raise Violation("accounts", f"{left[0]} is not back at 0")
        exits = [RankExited("", rank, 0, telemetry=reading) for rank, reading in enumerate(readings)]
        listed = sum(each.count for each in diagnosis.never_received(exits))
        if listed > len(lost) + (0 if self.scenario.sound else self.ledger.parts_sent):
            raise Violation("accounts", f"{listed} messages are listed as unreceived, but only {len(lost)} were")
