"""One rank's process: the real engine and transports, driven by the fake clock."""

from functools import partial

from simulation.ledger import Violation
from simulation.network import FakeWire
from simulation.program import Program
from simulation.scenario import CONTEXTS
from tagwire._engine.credit import ENVELOPE_BYTES
from tagwire._engine.engine import Engine
from tagwire._engine.operation import Scope
from tagwire._engine.wheel import NEVER, TimerWheel
from tagwire._native import metrics
from tagwire._native.metrics import Metrics
from tagwire._native.remote import open_memory
from tagwire._rank.layout import Layout, telemetry_bytes
from tagwire._rank.segment import decode_telemetry
from tagwire._transport.frames import FramedTransport, window_for
from tagwire._transport.selection import Transports
from tagwire._transport.send_queue import Backlog
from tagwire._transport.shm import Policy, ShmTransport

INCARNATION = 1
REACTION_NS = 20_000
ONE_FRAME = 128 << 10
UNEXPECTED_DEPTH = metrics.QUEUE_DEPTH + metrics.UNEXPECTED
UNEXPECTED_BYTES = metrics.QUEUE_BYTES + metrics.UNEXPECTED


class Node:
    def __init__(self, world, rank, local_ranks, shared):
        scenario = world.scenario
        self.world = world
        self.clock = world.clock
        self.rank = rank
        self.mates = [other for other in local_ranks if other != rank]
        self.status = None
        self.frozen = False
        self.orders = []
        """What its worker has said, and it has not read yet."""
        self.counts = Metrics(memory := bytearray(telemetry_bytes(scenario.size)))
        self._words = memoryview(memory).cast("q")
        self._window = window_for(scenario.budget, scenario.size)
        self._wakes = set()
        self._preempted = False
        """It lost its core between reading a loan's envelope and its program's next call."""
        self._decoded = b"", None
        wheel = TimerWheel(self.counts, 0, resolution=24, turn=5)  # A short turn, so that timers outlast it.
        backlog = Backlog(self.counts, 0)
        self.wire = FakeWire(world.network, rank, self.nudge)
        chunk_bytes, stripes = scenario.striping
        framed = FramedTransport(
            backlog, wheel, self.wire, rank, INCARNATION, min(chunk_bytes, self._window // 2), stripes
        )
        framed.add(0, scenario.size, self._window)
        shm = None
        if self.mates:
            layout = Layout(len(local_ranks))
            policy = Policy(True)
            policy.single_copy, policy.single_copy_from = scenario.single_copy, max(scenario.eager_limit // 4, 1)
            shm = ShmTransport(backlog, shared.memory, layout, local_ranks, rank, shared.eventfds, policy)
            if scenario.single_copy and rank != 3:  # The others cannot reach rank 3, as if the kernel refused.
                open_memory(shm.inbox, 0)
        self.transports = Transports(rank, backlog, shm, framed)
        limits = scenario.eager_limit, scenario.budget
        self.engine = Engine(rank, self.transports, wheel, self.counts, *limits)
        self.engine.add_world(0, scenario.size, scenario.size)
        self.scopes = {context: Scope(context, range(scenario.size), rank) for context in CONTEXTS}
        for scope in self.scopes.values():
            self.engine.failures.open_scope(scope, 0)
        self.program = Program(self, scenario.programs[rank])

    def telemetry(self):
        block = self.counts.snapshot()
        if block != self._decoded[0]:
            self._decoded = block, decode_telemetry(block)
        return self._decoded[1]

    def nudge(self):
        self.wake_at(self.clock.now + REACTION_NS)

    def wake_at(self, when):
        now = self.clock.now
        for pending in self._wakes:
            if now < pending <= when:
                return
        self._wakes.add(when)
        self.clock.at(when, self._wake, when)

    def tell(self, order, *arguments):
        self.orders.append(partial(order, *arguments))
        self.nudge()

    def on_peer_ended(self, rank, died):
        self.transports.peer_ended(self.engine, rank, died, self.clock.now)

    def on_revoke(self):
        for context in CONTEXTS:
            self.engine.failures.revoke(context)

    def end(self, status):
        self.status = status
        self.world.on_end(self)

    def _wake(self, when):
        self._wakes.discard(when)
        if self.status is not None or self.frozen:
            return
        active = bool(self.orders)
        while self.orders:
            self.orders.pop(0)()
        while self.status is None and not self.frozen:
            resumes, self._preempted = self._preempted, False
            busy = resumes or self.transports.progress(self.engine, None, self.clock.now)
            self._check_memory()
            if self.engine.receiver.transfers.unmatched_loans and self.world.random.random() < 0.5:
                self._preempted = active = True
                self.wake_at(self.clock.now + 3 * REACTION_NS)
                break
            if not (self.program.advance() or busy):
                break
            active = True
        for mate in self.mates if active else ():
            self.world.nodes[mate].nudge()
        if (deadline := self.engine.next_deadline()) != NEVER:
            self.wake_at(deadline)

    def _check_memory(self):
        budget = self.world.scenario.budget
        if self._words[UNEXPECTED_BYTES] + ENVELOPE_BYTES * self._words[UNEXPECTED_DEPTH] > budget:
            # What a rank sends to itself is its own affair.
            held = [message for message in self.engine.receiver.unexpected.entries() if message.peer != self.rank]
            cost = sum(ENVELOPE_BYTES + (0 if message.announced_only else message.nbytes) for message in held)
            if cost > budget:
                raise Violation("memory", f"rank {self.rank} holds {cost} bytes, over its budget of {budget}")
        for connection in self.transports.backlog.connections:
            if connection.transport == metrics.ZMQ and connection.link.in_flight > 2 * self._window + ONE_FRAME:
                raise Violation(
                    "memory", f"rank {self.rank} has {connection.link.in_flight} bytes on their way to one peer"
                )
