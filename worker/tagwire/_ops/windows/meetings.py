"""How all the ranks of a window meet, in a fence and before it is freed."""

from __future__ import annotations

from tagwire._collectives.execution import Execution
from tagwire._native import headers, states
from tagwire._native.barriers import SharedBarrier
from tagwire._native.buffers import Buffer
from tagwire._ops import blocking, collectives
from tagwire._progress import spinning
from tagwire._progress.communicator import Communicator
from tagwire._progress.teams import Routine

NOTHING = Buffer()


class NamedBarrier(Routine):
    """A barrier that diagnosis knows by another name."""

    barrier: Execution
    name: str

    def advance(self) -> bool:
        if not self.barrier.tag:
            self.barrier.tag = self.barrier.team.begin_collective(self.name, -1, self.barrier.signature)
        has_ended = self.barrier.advance()
        self.operations = self.barrier.operations
        return has_ended

    def retire(self) -> int:
        return self.barrier.retire()


def by_messages(comm: Communicator, name: str, call: str) -> int:
    """Every access has been completed before."""
    meeting = NamedBarrier.__new__(NamedBarrier)
    meeting.barrier, meeting.name = collectives.barrier(comm), name
    blocking.run(comm, meeting, call)
    return 0


class SharedFence(Routine):
    """The fence of ranks that all share memory. It also completes the requests that lie in their rings.

    A rank that has sent any raises the barrier's flag. Once all have arrived, every such request is in its target's
    ring. Each rank then serves its rings, and all meet a second time. So no origin has to ask its targets one by one.
    """

    comm: Communicator
    barrier: SharedBarrier
    has_requests: bool
    tag: int
    rounds: int

    def advance(self) -> bool:
        if not self.tag:
            self.tag = self.comm.begin_collective("fence", -1, headers.VARIED)
        elif self.operations[0].failure:
            raise self.operations[0].error  # type: ignore[misc]
        while not self.rounds or self.barrier.was_flagged():
            if self.rounds:
                spinning.empty_rings(self.comm.loop)
            sleepers = self.barrier.arrive(self.has_requests and not self.rounds)
            self.rounds += 1
            if sleepers is not None:
                for rank in sleepers:
                    self.comm.send_part(NOTHING, rank, self.tag, headers.VARIED, 0, False)
            if not spinning.await_barrier(self.comm.loop, self.barrier) and self.barrier.ask_for_wakeup():
                wakeup = self.comm.wanted(states.RECEIVE, states.ANY_SOURCE, self.tag, headers.EVERY_BIT, True)
                wakeup.signature, wakeup.buffer = headers.VARIED, NOTHING
                self.comm.post(wakeup, False)
                self.operations = [wakeup]
                return False
        return True


def in_shared_memory(comm: Communicator, barrier: SharedBarrier, has_requests: bool) -> int:
    fence = SharedFence.__new__(SharedFence)
    fence.comm, fence.barrier, fence.has_requests = comm, barrier, has_requests
    blocking.run(comm, fence, "Fence")
    return 0
