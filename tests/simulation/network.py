"""The fake clock, and a network that does everything to frames that ZeroMQ might."""

import heapq
from collections import deque
from itertools import count

from tagwire._native.buffers import Buffer
from tagwire._native.wire import ROUTES_OF_A_STRIPE, Wire

HOLD_NS = 200_000


class Clock:
    def __init__(self):
        self.now = 0
        self._events = []
        self._order = count()

    def at(self, when, action, *arguments):
        heapq.heappush(self._events, (max(when, self.now), next(self._order), action, arguments))

    def run(self, until):
        """True if nothing is left to happen."""
        events = self._events
        while events and events[0][0] <= until:
            self.now, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        return not events


class Pipe:
    """One direction of a connection: it delays, and keeps order."""

    def __init__(self, clock, random, latency):
        self._clock = clock
        self._random = random
        self._latency = latency
        self._last = 0

    def send(self, action, *arguments):
        self._last = max(self._last, self._clock.now + int(self._random.expovariate(1 / self._latency)))
        self._clock.at(self._last, action, *arguments)


class Network:
    def __init__(self, clock, random, scenario):
        self.wires = {}
        self.frames = 0
        self._clock = clock
        self._random = random
        self._scenario = scenario
        self._pipes = {}
        self._resets = {}
        """For each pair of ranks, how often its connections were reset, and when they are up again."""
        for when, first, second, outage in scenario.resets:
            clock.at(when, self._reset, frozenset((first, second)), outage)

    def carry(self, source, route, frame):
        scenario, luck = self._scenario, self._random.random
        dest = route % ROUTES_OF_A_STRIPE
        self.frames += 1
        resets, up_from = self._resets.get(frozenset((source, dest)), (0, 0))
        stormy = self._clock.now < scenario.calm_from
        if self._clock.now < up_from or (stormy and luck() < scenario.loss):
            return
        if (source, route) not in self._pipes:
            self._pipes[source, route] = Pipe(self._clock, self._random, scenario.latency)
        for _ in range(2 if stormy and luck() < scenario.repetition else 1):
            if stormy and luck() < scenario.reordering:
                late = self._clock.now + int(luck() * 30 * scenario.latency)
                self._clock.at(late, self._arrive, source, dest, frame, resets)
            else:
                self._pipes[source, route].send(self._arrive, source, dest, frame, resets)

    def end_hold(self, send):
        """The flusher may come at any moment, even between two sends."""
        if self._random.random() < 0.1:
            send()
        else:
            self._clock.at(self._clock.now + HOLD_NS, send)

    def _arrive(self, source, dest, frame, resets):
        if self._resets.get(frozenset((source, dest)), (0, 0))[0] == resets:
            self.wires[dest].arrive(frame)

    def _reset(self, pair, outage):
        self._resets[pair] = (self._resets.get(pair, (0, 0))[0] + 1, self._clock.now + outage)


class FakeWire(Wire):
    def __init__(self, network, rank, on_arrival):
        network.wires[rank] = self
        self.connected = set()
        self._network = network
        self._rank = rank
        self._on_arrival = on_arrival
        self._inbox = deque()
        self._held = None

    def send(self, peer, head, body, offset, length):
        assert self._held is None, "the flusher may be using the socket"
        self.connected.add(peer)
        frame = head.copy(0, head.nbytes), body.copy(offset, length) if length else Buffer()
        self._network.carry(self._rank, peer, frame)

    def hold(self, peer, head, length):
        def send():
            if self._held is send:
                self._held = None
                self.send(peer, head.copy(0, length), None, 0, 0)

        assert self._held is None, "two frames are held at once"
        self._held = send
        self._network.end_hold(send)

    def withdraw(self):
        held, self._held = self._held, None
        return held is not None

    def arrive(self, frame):
        self._inbox.append(frame)
        self._on_arrival()

    def receive(self):
        if not self._inbox:
            return False
        self.head, self.body = self._inbox.popleft()
        return True

    def disconnect(self, peer):
        pass
