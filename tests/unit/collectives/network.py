"""Runs one schedule for each of many ranks in this process.

A send completes only once it is matched, and its bytes are read only then, in a seeded order. So a schedule that
relies on buffering hangs, and one that changes a buffer too early gives a wrong result.
"""

import random
from collections import defaultdict, deque
from itertools import accumulate
from types import SimpleNamespace

from tagwire._collectives.bundles import joined, pieces_of
from tagwire._progress.placement import node_boundaries


class FakeCommunicator:
    def __init__(self, network, rank, size, boundaries, shared_cores):
        self.rank, self.size, self.boundaries, self.shared_cores = rank, size, boundaries, shared_cores
        self.messages_sent = self.bytes_sent = self.messages_received = self.bytes_received = 0
        self._network = network

    def begin_collective(self, operation, root, signature):
        return operation, root, signature

    def borrow(self, data):
        return data

    def isend(self, data, dest, tag, is_object):
        return self._post((self.rank, dest, tag), 0, data=data, is_object=is_object)

    def irecv(self, into, source, tag):
        return self._post((source, self.rank, tag), 1, into=into, buffer=None)

    def _post(self, connection, side, **fields):
        assert 0 <= min(connection[:2]) <= max(connection[:2]) < self.size
        operation = SimpleNamespace(done=False, **fields)
        queues = self._network.unmatched[connection]
        queues[side].append(operation)
        if all(queues):
            self._network.matched.append((connection, queues[0].popleft(), queues[1].popleft()))
        return operation


class Network:
    def __init__(self, workers, shared_cores=0):
        """`workers` is a number of ranks on one worker, or a tuple of them."""
        counts = workers if isinstance(workers, tuple) else (workers,)
        size, firsts = sum(counts), [0, *accumulate(counts[:-1])]
        boundaries = node_boundaries(range(size), firsts)
        self.comms = [FakeCommunicator(self, rank, size, boundaries, shared_cores) for rank in range(size)]
        self._worker_of = [worker for worker, count in enumerate(counts) for _ in range(count)]
        self.crossings = []
        """The length of each message between workers."""
        self.unmatched = defaultdict(lambda: (deque(), deque()))
        self.matched = []
        self._random = random.Random(size)

    def run(self, schedule_for):
        """Returns each rank's result."""
        self._schedules = [schedule_for(comm) or iter(()) for comm in self.comms]
        self._awaited = {rank: [] for rank in range(len(self.comms))}
        self._results = [None] * len(self.comms)
        for rank in range(len(self.comms)):
            self._advance(rank)
        while self.matched:
            connection, send, receive = self.matched.pop(self._random.randrange(len(self.matched)))
            self._transfer(self.comms[connection[0]], send, self.comms[connection[1]], receive)
            self._advance(connection[0])
            self._advance(connection[1])
        assert not self._awaited, f"ranks {list(self._awaited)} hang"
        assert not any(map(any, self.unmatched.values())), "a message was left over"
        return self._results

    def _advance(self, rank):
        while rank in self._awaited and all(operation.done for operation in self._awaited[rank]):
            try:
                self._awaited[rank] = next(self._schedules[rank])
            except StopIteration as stop:
                self._results[rank] = stop.value
                del self._awaited[rank]

    def _transfer(self, sender, send, receiver, receive):
        assert sender.rank in self._awaited and receiver.rank in self._awaited, "a rank left before its message did"
        data = joined(send.data)
        if self._worker_of[sender.rank] != self._worker_of[receiver.rank]:
            self.crossings.append(len(data))
        sender.messages_sent += 1
        sender.bytes_sent += len(data)
        receiver.messages_received += 1
        receiver.bytes_received += len(data)
        if receive.into is None:
            receive.buffer = data
        else:
            for piece in pieces_of(receive.into):
                piece[:], data = data[: len(piece)], data[len(piece) :]
            assert not data
        send.done = receive.done = True
        receive.is_object = send.is_object
