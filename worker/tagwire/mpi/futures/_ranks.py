"""Workers that are other ranks: both ends of the messages that carry tasks and their outcomes."""

import traceback
from contextlib import suppress
from typing import Any

from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Operation
from tagwire._native import states
from tagwire._native.buffers import Buffer
from tagwire._ops import receives, sends
from tagwire._progress import waiting
from tagwire._progress.communicator import Communicator
from tagwire._rank import process
from tagwire.mpi import MPI
from tagwire.mpi._comm.creation import child
from tagwire.mpi._comm.predefined import WORLD
from tagwire.mpi.futures import _setup
from tagwire.mpi.futures._workers import Outcome, Task, perform, this_thread
from tagwire.mpi.util import pkl5
from tagwire_common.errors import Error, PeerFailed, Revoked

_PLAIN, _PKL5, _DISMISSAL = range(3)
"""Tags. That of a task says which pickler it and its outcome go through."""
_EXIT_CHECK_SECONDS = 1.0


class RemoteTraceback(Exception):
    """Where a task's exception was raised. It shows as that exception's cause."""


class Ranks:
    """Every rank of `core` but this one. The communicator must serve nothing else."""

    is_remote = True

    def __init__(self, core: Communicator) -> None:
        self._core = core
        self._ranks = [rank for rank in range(core.size) if rank != core.rank]
        self._workers = {core.members[rank]: worker for worker, rank in enumerate(self._ranks)}
        """The living ones, by job rank."""
        self._failures_seen = 0
        self._arrival: Operation | None = None
        self._is_interrupted = False
        self.size = len(self._ranks)

    def assign(self, worker: int, task: Task, use_pkl5: bool) -> None:
        tag = _PKL5 if use_pkl5 else _PLAIN
        sends.start(self._core, sends.pickled(_codec(tag), task, False), self._ranks[worker], tag, states.PICKLED)

    def next_outcome(self) -> Outcome | None:
        arrival = self._arrival = receives.post(self._core, None, states.ANY_SOURCE, states.ANY_TAG, 0, True)
        if self._is_interrupted:  # Perhaps before there was a receive to cancel.
            waiting.cancel(arrival)
        exited = self._await(arrival)
        self._arrival, self._is_interrupted = None, False
        if exited is not None:
            return self._lose(exited, "has exited")
        if arrival.cancelled:
            return None
        if arrival.failure:
            return self._next_death(arrival)
        if (worker := self._workers.get(arrival.peer)) is None:  # The news of its death overtook its last message.
            return None
        try:
            result, error, frames = _codec(arrival.tag).unpack(arrival.buffer)
        except Exception as problem:
            return Outcome(worker, error=problem)
        if error is not None:  # Its class may refuse assignment, as a frozen dataclass does.
            BaseException.__setattr__(error, "__cause__", RemoteTraceback(f"on rank {arrival.peer}:\n{frames}"))
        return Outcome(worker, result, error)

    def interrupt(self) -> None:
        self._is_interrupted = True
        if (arrival := self._arrival) is not None:
            waiting.cancel(arrival)

    def dismiss(self) -> None:
        for rank in self._ranks:
            sends.start(self._core, Buffer(), rank, _DISMISSAL, states.STANDARD)

    def abandon(self) -> None:
        self._core.revoke()

    def _await(self, arrival: Operation) -> int | None:
        """Or cancels it, and returns the job rank of a worker that has exited.

        A task can exit with status 0, as Fortran's STOP does. That is no failure, so it ends no receive.
        """
        while not waiting.wait_all([arrival], "MPIPoolExecutor", _EXIT_CHECK_SECONDS):
            for rank in self._workers:
                if process.has_left(rank) and waiting.cancel(arrival):
                    return rank
        return None

    def _next_death(self, arrival: Operation) -> Outcome | None:
        """A worker that died while it sent a long message is reported twice."""
        failed = self._core.failed()
        if not isinstance(arrival.error, PeerFailed):
            raise arrival.error  # type: ignore[misc]
        if self._failures_seen == len(failed):
            return None
        rank = failed[self._failures_seen]
        self._failures_seen = self._core.acknowledge_failures(self._failures_seen + 1)
        return self._lose(self._core.members[rank], "has died")

    def _lose(self, rank: int, how: str) -> Outcome:
        return Outcome(self._workers.pop(rank), error=Error(f"its worker, rank {rank}, {how}"), is_worker_lost=True)


def comm_of_workers(core: Communicator, root: int) -> MPI.Intracomm:
    members = [member for rank, member in enumerate(core.members) if rank != root]
    return child(MPI.Intracomm, WORLD, core.derive(members, "workers"))


def serve(core: Communicator, root: int, workers_comm: MPI.Intracomm) -> None:
    """Runs the tasks of `root` until it dismisses or abandons this rank. Raises PeerFailed if it dies first."""
    outer, this_thread.workers_comm = this_thread.workers_comm, workers_comm
    try:
        with suppress(Revoked):
            while _serve_one(core, root):
                pass
    finally:
        this_thread.workers_comm = outer


def serve_to_the_end(core: Communicator, root: int, workers_comm: MPI.Intracomm) -> None:
    """For a rank that has no program of its own. The death of `root` is reported already."""
    with suppress(PeerFailed):
        serve(core, root, workers_comm)


def _serve_one(core: Communicator, root: int) -> bool:
    arrival = receives.post(core, None, root, states.ANY_TAG, 0, True)
    receives.wait(core, arrival, None, "waiting for a task")
    tag = arrival.tag
    if tag == _DISMISSAL:
        return False
    error: BaseException | None
    try:
        task = _codec(tag).unpack(arrival.buffer)
    except Exception as problem:
        _setup.explain_missing_name(problem)
        result, error = None, problem
    else:
        del arrival  # The pickle may be as large as the arguments.
        result, error = perform(task)
    try:
        reply = _pickled_outcome(tag, result, error)
    except Exception as problem:
        problem.__context__ = error
        reply = _pickled_outcome(tag, None, problem)
    sends.send(core, reply, root, tag, states.PICKLED, "returning a result")
    return True


def _pickled_outcome(tag: int, result: Any, error: BaseException | None) -> Buffer:
    frames = "" if error is None else "".join(traceback.format_exception(error)).rstrip()
    return sends.pickled(_codec(tag), (result, error, frames), False)


def _codec(tag: int) -> Codec:
    return (pkl5.pickle if tag == _PKL5 else MPI.pickle)._codec
