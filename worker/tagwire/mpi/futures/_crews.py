"""The workers behind an executor, and how calls reach them: other ranks, or threads of this one."""

import threading
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from tagwire._engine.matching import EVERY_BIT
from tagwire._native import states
from tagwire._native.buffers import Buffer
from tagwire._ops import receives, sends
from tagwire._progress.communicator import Communicator
from tagwire.mpi import MPI
from tagwire.mpi._comm.creation import child
from tagwire.mpi._comm.predefined import WORLD
from tagwire_common.errors import PeerFailed

_CALL, _RESULT = 0, 1


class Task(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    team: int
    """How many workers the executor has."""


class Outcome(NamedTuple):
    result: Any = None
    error: BaseException | None = None
    is_worker_lost: bool = False


class Crew(Protocol):
    """Workers are numbered from 0, and each is given one task at a time."""

    size: int
    is_remote: bool

    def assign(self, worker: int, task: Task) -> None: ...
    def next_outcome(self) -> tuple[int, Outcome]: ...
    def dismiss(self) -> None: ...


class _Duty(threading.local):
    team_comm: Callable[[], MPI.Intracomm] | None = None


duty = _Duty()


def _perform(task: Task, team_comm: Callable[[], MPI.Intracomm]) -> Outcome:
    duty.team_comm = team_comm
    try:
        return Outcome(task.function(*task.args, **task.kwargs))
    except BaseException as error:
        return Outcome(error=error)
    finally:
        duty.team_comm = None


class Threads:
    is_remote = False

    def __init__(self, size: int) -> None:
        self.size = size
        self._tasks: list[SimpleQueue[Task | None]] = [SimpleQueue() for _ in range(size)]
        self._outcomes: SimpleQueue[tuple[int, Outcome]] = SimpleQueue()
        for worker in range(size):
            threading.Thread(target=self._serve, args=(worker,), name=f"pool-worker-{worker}", daemon=True).start()

    def assign(self, worker: int, task: Task) -> None:
        self._tasks[worker].put(task)

    def next_outcome(self) -> tuple[int, Outcome]:
        return self._outcomes.get()

    def dismiss(self) -> None:
        for tasks in self._tasks:
            tasks.put(None)

    def _serve(self, worker: int) -> None:
        while (task := self._tasks[worker].get()) is not None:
            self._outcomes.put((worker, _perform(task, lambda: MPI.COMM_SELF)))
            del task


class RemoteTraceback(Exception):
    """Where a task's exception was raised. It shows as that exception's cause."""


class Ranks:
    """Every rank of `core` but the root. The communicator must serve nothing else."""

    is_remote = True

    def __init__(self, core: Communicator, root: int) -> None:
        self._core = core
        self._root = root
        self._ranks = [rank for rank in range(core.size) if rank != root]
        self._team_comms: dict[int, MPI.Intracomm] = {}
        self._failures_seen = 0
        self.size = len(self._ranks)

    def assign(self, worker: int, task: Task) -> None:
        sends.start(self._core, _pickled(tuple(task)), self._ranks[worker], _CALL, states.PICKLED)

    def next_outcome(self) -> tuple[int, Outcome]:
        arrival = receives.post(self._core, None, states.ANY_SOURCE, _RESULT, EVERY_BIT, True)
        try:
            receives.wait(self._core, arrival, None, "MPIPoolExecutor")
        except PeerFailed as error:
            rank = self._core.failed()[self._failures_seen]
            self._failures_seen = self._core.acknowledge_failures(self._failures_seen + 1)
            return self._ranks.index(rank), Outcome(error=error, is_worker_lost=True)
        worker = self._ranks.index(self._core.source_of(arrival))
        try:
            result, failure, frames = MPI.pickle._codec.unpack(arrival.buffer)
        except Exception as error:
            return worker, Outcome(error=error)
        if failure is not None:
            failure.__cause__ = RemoteTraceback(f"on rank {arrival.peer}:\n{frames}")
        return worker, Outcome(result, failure)

    def dismiss(self) -> None:
        for rank in set(self._ranks) - set(self._core.failed()):
            sends.start(self._core, Buffer(), rank, _CALL, states.STANDARD)

    def serve(self) -> None:
        """On a worker: runs tasks until it is dismissed."""
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        arrival = receives.post(self._core, None, self._root, _CALL, EVERY_BIT, True)
        receives.wait(self._core, arrival, None, "waiting for a task")
        if not arrival.is_object:
            return False
        try:
            task = Task(*MPI.pickle._codec.unpack(arrival.buffer))
        except Exception as error:
            outcome = Outcome(error=error)
        else:
            outcome = _perform(task, lambda: self._team_comm(task.team))
        try:
            reply = _pack_outcome(outcome)
        except Exception as error:
            error.__context__ = outcome.error
            reply = _pack_outcome(Outcome(error=error))
        sends.send(self._core, reply, self._root, _RESULT, states.PICKLED, "returning a result")
        return True

    def _team_comm(self, team: int) -> MPI.Intracomm:
        if team not in self._team_comms:
            members = [self._core.members[rank] for rank in self._ranks[:team]]
            self._team_comms[team] = child(MPI.Intracomm, WORLD, self._core.derive(members, "workers"))
        return self._team_comms[team]


def _pack_outcome(outcome: Outcome) -> Any:
    frames = "".join(traceback.format_exception(outcome.error)).rstrip() if outcome.error is not None else ""
    return _pickled((outcome.result, outcome.error, frames))


def _pickled(value: Any) -> Buffer:
    return sends.pickled(MPI.pickle._codec, value, False)
