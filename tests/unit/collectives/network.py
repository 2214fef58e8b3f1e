"""Runs one collective for each of many ranks in this process.

A send completes only once it is matched, and its bytes are read only then, in a seeded order. So an algorithm that
relies on buffering hangs, and one that changes a buffer too early gives a wrong result.
"""

import random
from collections import defaultdict, deque

from tagwire._engine.operation import Operation
from tagwire._progress.placement import node_boundaries
from tagwire._progress.teams import Routine, Team


class FakeTeam(Team):
    def __init__(self, network, rank, size, boundaries, shares_memory, shared_cores):
        self.rank, self.size, self.boundaries = rank, size, boundaries
        self.shares_memory, self.shared_cores = shares_memory, shared_cores
        self.collectives = self.messages_sent = self.bytes_sent = self.messages_received = self.bytes_received = 0
        self._network = network

    def begin_collective(self, operation, root=-1, signature=0):
        self.collectives += 1
        return hash((self.collectives, operation, root)) % 2**62 + 1

    def send_part(self, data, dest, tag, signature, label, is_object):
        return self._post((self.rank, dest, tag, signature), 0, data, is_object)

    def receive_part(self, room, source, tag, signature, label, is_awaited):
        return self._post((source, self.rank, tag, signature), 1, room, False)

    def _post(self, connection, side, buffer, is_object):
        assert 0 <= min(connection[:2]) <= max(connection[:2]) < self.size
        operation = Operation(0, 0, 0)
        operation.buffer, operation.is_object = buffer, is_object
        queues = self._network.unmatched[connection]
        queues[side].append(operation)
        if all(queues):
            self._network.matched.append((connection, queues[0].popleft(), queues[1].popleft()))
        return operation


def steps_of(work):
    if not isinstance(work, Routine):
        return (yield from work)
    while not work.advance():
        yield work.operations
    return None


class Network:
    def __init__(self, workers, shared_cores=0, shares_memory=False):
        """`workers` is a number of ranks on one worker, or a tuple of them."""
        counts = workers if isinstance(workers, tuple) else (workers,)
        size = sum(counts)
        self._worker_of = [worker for worker, count in enumerate(counts) for _ in range(count)]
        placement = node_boundaries(self._worker_of), shares_memory or shared_cores > 0, shared_cores
        self.teams = [FakeTeam(self, rank, size, *placement) for rank in range(size)]
        self.crossings = []
        """The length of each message between workers."""
        self.unmatched = defaultdict(lambda: (deque(), deque()))
        self.matched = []
        self._random = random.Random(size)

    def run(self, work_for):
        """Returns each rank's result."""
        self._steps = [steps_of(work_for(team)) for team in self.teams]
        self._awaited = {rank: [] for rank in range(len(self.teams))}
        self._results = [None] * len(self.teams)
        for rank in range(len(self.teams)):
            self._advance(rank)
        while self.matched:
            connection, send, receive = self.matched.pop(self._random.randrange(len(self.matched)))
            self._transfer(self.teams[connection[0]], send, self.teams[connection[1]], receive)
            self._advance(connection[0])
            self._advance(connection[1])
        assert not self._awaited, f"ranks {list(self._awaited)} hang"
        assert not any(map(any, self.unmatched.values())), "a message was left over"
        return self._results

    def _advance(self, rank):
        while rank in self._awaited and all(operation.done for operation in self._awaited[rank]):
            try:
                self._awaited[rank] = next(self._steps[rank])
            except StopIteration as stop:
                self._results[rank] = stop.value
                del self._awaited[rank]

    def _transfer(self, sender, send, receiver, receive):
        assert sender.rank in self._awaited and receiver.rank in self._awaited, "a rank left before its message did"
        nbytes = send.buffer.nbytes
        if self._worker_of[sender.rank] != self._worker_of[receiver.rank]:
            self.crossings.append(nbytes)
        sender.messages_sent += 1
        sender.bytes_sent += nbytes
        receiver.messages_received += 1
        receiver.bytes_received += nbytes
        if receive.buffer is None:
            receive.buffer = send.buffer.copy(0, nbytes)
        else:
            assert receive.buffer.nbytes == nbytes
            receive.buffer.copy_from(0, send.buffer, 0, nbytes)
        send.done = receive.done = True
        receive.is_object = send.is_object
