"""The job: its first and last ranks measure. Any others are there only to push those two onto different workers."""

import socket
import statistics
import sys
import time

import msgspec
import numpy as np

import tagwire
from tagwire._rank import process
from tagwire_cli.bench.records import Plan, Route, Row

_BATCHES = 5
_WINDOW_BYTES = 16 << 20


class Exchange:
    """Messages of one size. Each has contents of its own, which change from one batch to the next."""

    def __init__(self, comm: tagwire.Comm, size: int, window: int) -> None:
        self.comm = comm
        self.leads = comm.rank == 0
        self.peer = comm.size - 1 if self.leads else 0
        self.size = size
        self.window = max(1, min(window, _WINDOW_BYTES // max(size, 1)))
        self.expected = np.random.default_rng(size).integers(0, 256, (self.window, size), np.uint8)
        self.received = self.expected.copy()

    def ping_pong(self, count: int) -> None:
        send, receive, peer = self.comm.send_buffer, self.comm.recv_into, self.peer
        outgoing, incoming = self.expected[0], self.received[0]
        if self.leads:
            for _ in range(count):
                send(outgoing, peer)
                receive(incoming, peer)
        else:
            for _ in range(count):
                receive(incoming, peer)
                send(incoming, peer)

    def stream(self, count: int) -> None:
        comm, peer = self.comm, self.peer
        start = comm.isend_buffer if self.leads else comm.irecv_into
        buffers = list(self.expected if self.leads else self.received)
        for _ in range(count):
            tagwire.wait_all([start(buffer, peer) for buffer in buffers])
        # The sender's clock must run until the last message has arrived.
        if self.leads:
            comm.recv(peer)
        else:
            comm.send(None, peer)

    def measure(self, seconds: float) -> Row:
        round_trip = self._median_seconds(False, seconds)
        rate = self.window / self._median_seconds(True, seconds)
        return Row(self.size, round_trip / 2, rate * self.size, rate, self.window)

    def check(self, messages: int) -> None:
        if not np.array_equal(self.received[:messages], self.expected[:messages]):
            sys.exit(f"rank {self.comm.rank}: a {self.size}-byte message from rank {self.peer} arrived damaged")

    def _median_seconds(self, streaming: bool, seconds: float) -> float:
        self._batch(streaming, 1)  # Connects, and touches the memory.
        count = 1
        # The quicker of two, or one hiccup would pass for a batch that is long enough.
        while (elapsed := min(self._batch(streaming, count) for _ in range(2))) < seconds / _BATCHES / 8:
            count *= 2
        count = max(1, round(count * seconds / _BATCHES / elapsed))
        return statistics.median(self._batch(streaming, count) for _ in range(_BATCHES)) / count

    def _batch(self, streaming: bool, count: int) -> float:
        """The first rank's time, on both, so that they make the same decisions."""
        self.expected += 1
        self.comm.sendrecv(None, self.peer, self.peer)
        start = time.perf_counter()
        (self.stream if streaming else self.ping_pong)(count)
        elapsed = time.perf_counter() - start
        if not streaming:
            self.check(1)
        elif not self.leads:
            self.check(self.window)
        theirs: float = self.comm.sendrecv(elapsed, self.peer, self.peer).data
        return elapsed if self.leads else theirs


def _route(comm: tagwire.Comm, peer: int) -> Route:
    config = process.config()
    host, oversubscribed = comm.sendrecv((socket.gethostname(), config.oversubscribed), peer, peer).data
    shared = config.transport == "auto" and peer in config.local_ranks
    return Route(
        transport="shm" if shared else "zmq",
        encrypted=process.encrypts() and not shared,
        oversubscribed=config.oversubscribed or oversubscribed,
        hosts=[socket.gethostname(), host],
    )


def main(plan: Plan) -> None:
    comm = tagwire.world()
    if comm.rank not in (0, comm.size - 1):
        return

    def report(record: Route | Row) -> None:
        if comm.rank == 0:
            print(msgspec.json.encode(record).decode(), flush=True)

    report(_route(comm, comm.size - 1 - comm.rank))
    for size in plan.sizes:
        report(Exchange(comm, size, plan.window).measure(plan.seconds))


if __name__ == "__main__":
    main(msgspec.json.decode(sys.argv[1], type=Plan))
