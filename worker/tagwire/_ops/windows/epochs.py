"""Active-target synchronization, and flushes. `locking` has the passive kind.

Each call that ends an epoch first completes its accesses, and then does what other ranks wait for. Only after that does
it raise for an access that has failed, so that one rank's error leaves no other waiting.
"""

from __future__ import annotations

from tagwire import _constants as c
from tagwire._engine import partition_tags
from tagwire._engine.operation import Operation, detached
from tagwire._engine.windows import Target
from tagwire._errors import MPIError, error
from tagwire._native import buffers, headers, states
from tagwire._native.buffers import Buffer
from tagwire._native.windows import order_memory
from tagwire._ops import receives, sends
from tagwire._ops.windows import meetings, state
from tagwire._ops.windows.state import WindowCore
from tagwire._progress import spinning, waiting
from tagwire._progress.communicator import Communicator

NOCHECK = c.MODE_NOCHECK
NOSUCCEED = c.MODE_NOSUCCEED
OF_FENCES = c.MODE_NOSTORE | c.MODE_NOPUT | c.MODE_NOPRECEDE | c.MODE_NOSUCCEED
OF_POSTS = c.MODE_NOCHECK | c.MODE_NOSTORE | c.MODE_NOPUT
NOTHING = Buffer()
_OPEN = {
    state.LOCKED: "this rank holds a lock: call Unlock first",
    state.ALL_LOCKED: "this rank holds every lock: call Unlock_all first",
    state.STARTED: "the epoch of a Start is open: call Complete first",
    state.FENCED: "the accesses since the last Fence are not complete: call Fence first",
}


def check_assertion(assertion: int, allowed: int, call: str) -> int:
    if assertion & ~allowed:
        raise error(c.ERR_ASSERT, f"{assertion} is not an assertion that {call} takes")
    return 0


def check_no_epoch(core: WindowCore, call: str) -> int:
    """A fence begins an epoch only if accesses follow it."""
    if core.epoch != state.NONE and (core.epoch != state.FENCED or core.has_accessed):
        raise _in_epoch(core, call)
    return 0


def _in_epoch(core: WindowCore, call: str) -> MPIError:
    return error(c.ERR_RMA_SYNC, f"{call} cannot begin an epoch, as {_OPEN[core.epoch]}")


def fence(core: WindowCore, assertion: int) -> None:
    check_assertion(assertion, OF_FENCES, "Fence")
    if core.epoch != state.FENCED:
        check_no_epoch(core, "Fence")
    if core.completions is not None:
        raise error(c.ERR_RMA_SYNC, "Fence cannot begin an epoch, as that of a Post is open: call Wait first")
    send_notes(core, None, True)
    if core.barrier is None:
        failure = complete_accesses(core, False, "Fence")
        meetings.by_messages(core.comm, "fence", "Fence")
    else:
        failure = (
            None if core.engine.has_only_rings_to_wait_for(core.window) else complete_accesses(core, False, "Fence")
        )
        meetings.in_shared_memory(core.comm, core.barrier, len(core.window.busy) > 0)
        core.engine.confirm_all(core.window)
    core.epoch, core.has_accessed = state.NONE if assertion & NOSUCCEED else state.FENCED, False
    if core.log is not None:
        core.log.fenced()
    if failure is not None:
        raise failure


def end_all(core: WindowCore, call: str) -> None:
    """Before a window is freed. As in Open MPI, epochs that are still open end with it."""
    send_notes(core, None, True)
    failure = complete_accesses(core, False, call)
    for target in core.window.targets if core.epoch in (state.LOCKED, state.ALL_LOCKED) else ():
        if target.epoch == state.LOCKED:
            release(core, target)
    if core.started is not None:
        complete(core, call)
    core.epoch = state.NONE
    meetings.by_messages(core.comm, "win_free", call)
    if failure is not None:
        raise failure


def release(core: WindowCore, target: Target) -> int:
    target.epoch = state.NONE
    now = core.loop.begin_untimed_call()
    try:
        core.engine.unlock(core.window, target)
    finally:
        core.loop.end_call(now)
    return 0


def post(core: WindowCore, ranks: list[int], assertion: int) -> None:
    check_assertion(assertion, OF_POSTS, "Post")
    if core.completions is not None:
        raise error(c.ERR_RMA_SYNC, "the epoch of an earlier Post is open: call Wait first")
    comm, completions = _lane(core), []
    core.posts += 1
    number = NOTHING if core.log is None else buffers.buffer_of(int.to_bytes(core.posts, 8), False)
    for rank in ranks:
        completions.append(receives.post(comm, NOTHING, rank, partition_tags.COMPLETE, headers.EVERY_BIT, False))
    core.completions = completions
    for rank in () if assertion & NOCHECK else ranks:
        sends.post(comm, number, rank, partition_tags.POST, states.BUFFERED)


def start(core: WindowCore, ranks: list[int], assertion: int) -> None:
    """Waits for the targets' posts. The receives of an interrupted call stay posted, for the next."""
    check_assertion(assertion, NOCHECK, "Start")
    check_no_epoch(core, "Start")
    comm, started = _lane(core), []
    if core.log is not None:
        core.log.begin_passive()
    for rank in () if assertion & NOCHECK else ranks:
        target = core.window.targets[rank]
        if target.post is None or target.post.failure:
            room = NOTHING if core.log is None else None
            target.post = receives.post(comm, room, rank, partition_tags.POST, headers.EVERY_BIT, True)
        state.complete(target.post, "Start")
    for rank in ranks:
        target = core.window.targets[rank]
        if not assertion & NOCHECK:
            if core.log is not None:
                core.log.started(target, int.from_bytes(target.post.buffer))  # type: ignore[union-attr, arg-type]
            target.post = None
        target.epoch = state.STARTED
        started.append(target)
    core.epoch, core.started = state.STARTED, started


def complete(core: WindowCore, call: str) -> None:
    if core.started is None:
        raise error(c.ERR_RMA_SYNC, "Complete needs the epoch of a Start")
    send_notes(core, None, False)
    # The word that follows the requests reaches a target after them. Only a dynamic window's could refuse one.
    failure = complete_accesses(core, not core.window.is_dynamic, call)
    comm, started = _lane(core), core.started
    core.epoch, core.started = state.NONE, None
    for target in started:
        target.epoch = state.NONE
        sent = sends.post(comm, NOTHING, target.index, partition_tags.COMPLETE, states.BUFFERED)
        if sent.failure and failure is None:
            failure = sent.error
    if failure is not None:
        raise failure


def wait(core: WindowCore, blocks: bool) -> bool:
    """Whether the exposure epoch is over."""
    completions = core.completions
    if completions is None:
        raise error(c.ERR_RMA_SYNC, f"{'Wait' if blocks else 'Test'} needs the epoch of a Post")
    if blocks:
        if not spinning.wait_briefly(core.loop, completions):
            waiting.wait_in_step(completions, "Wait")
    elif _first_unfinished(completions) is not None:
        waiting.poll(_first_unfinished(completions), completions, False)
        if _first_unfinished(completions) is not None:
            return False
    core.completions = None
    if core.log is not None:
        core.log.waited(core.posts)
    for completion in completions:
        state.complete(completion, "Wait")
    return True


def _first_unfinished(operations: list[Operation]) -> Operation | None:
    for operation in operations:
        if not operation.done:
            return operation
    return None


def _lane(core: WindowCore) -> Communicator:
    comm = core.comm.for_partitions()
    comm.name = core.comm.name
    return comm


def flush(core: WindowCore, rank: int, is_local: bool, call: str) -> None:
    """With a negative rank, for every target."""
    target = None if rank < 0 else core.window.targets[rank]
    if core.epoch < state.FENCED and (core.epoch if target is None else target.epoch) <= state.NONE:
        held = "a lock" if target is None else f"the lock on rank {rank}"
        raise error(c.ERR_RMA_SYNC, f"{call} needs an epoch, and this rank does not hold {held}")
    if core.log is not None and is_local:
        core.log.fetched(target)
    elif core.log is not None:
        send_notes(core, target, False)
    if target is None:
        failure = complete_accesses(core, is_local, call)
    else:
        failure = complete_accesses_to(core, target, is_local, call)
    if failure is not None:
        raise failure
    spinning.keep_up(core.loop, False)


def sync(core: WindowCore) -> None:
    order_memory()
    spinning.keep_up(core.loop, True)


def complete_accesses_to(core: WindowCore, target: Target, is_local: bool, call: str) -> BaseException | None:
    """Returns the error to raise, if an access has failed."""
    if target.is_idle() and not target.has_refused:
        return None
    operation = core.flush(target, is_local)
    if not operation.done:
        waiting.wait_in_step([operation], call)
    return _take_failure(core, target, operation)


def _take_failure(core: WindowCore, target: Target, operation: Operation) -> BaseException | None:
    """Of a flush that has ended. A refusal is reported once."""
    if target.has_refused:
        target.has_refused = False
        return detached(core.comm.rank, target.index)
    return operation.error if operation.failure else None


def complete_accesses(core: WindowCore, is_local: bool, call: str) -> BaseException | None:
    """Asks every target before it waits for any."""
    if not core.window.busy:
        return None
    failure: BaseException | None = None
    targets, operations = list(core.window.busy), []
    for target in targets:
        operations.append(core.flush(target, is_local))
    waiting.wait_in_step(operations, call)
    for index in range(len(targets)):
        target, operation = targets[index], operations[index]
        latest = _take_failure(core, target, operation)
        if latest is not None:
            failure = latest
        if target.is_idle():
            core.window.busy.pop(target, None)
    return failure


def send_notes(core: WindowCore, only: Target | None, must_arrive: bool) -> int:
    """Under `--check`, tells targets of the accesses that are about to be completed."""
    if core.log is None:
        return 0
    for target, notes in core.log.take(only):
        now = core.loop.begin_untimed_call()
        try:
            core.engine.describe(core.window, target, headers.NOTES, buffers.buffer_of(notes, False))
            if must_arrive:
                target.is_unconfirmed, core.window.busy[target] = True, None
        finally:
            core.loop.end_call(now)
    return 0
