"""Passive-target synchronization. A lock is held once the call returns, so it can guard loads and stores too."""

from __future__ import annotations

from tagwire import _constants as c
from tagwire._engine.operation import Operation
from tagwire._engine.windows import Target
from tagwire._errors import error
from tagwire._native import locks, sites
from tagwire._ops.windows import epochs, state
from tagwire._ops.windows.state import WindowCore
from tagwire._progress import spinning, waiting

LOCK_SHARED, LOCK_EXCLUSIVE = c.LOCK_SHARED, c.LOCK_EXCLUSIVE


def lock(core: WindowCore, rank: int, lock_type: int, assertion: int, may_queue: bool) -> bool:
    """False if it may not queue, and the lock is taken."""
    mode = locks.SHARED if lock_type == LOCK_SHARED else locks.EXCLUSIVE
    if lock_type != LOCK_SHARED and lock_type != LOCK_EXCLUSIVE:
        raise error(c.ERR_LOCKTYPE, f"a lock is LOCK_EXCLUSIVE or LOCK_SHARED, not {lock_type!r}")
    epochs.check_assertion(assertion, epochs.NOCHECK, "Lock")
    if core.epoch != state.LOCKED:
        epochs.check_no_epoch(core, "Lock")
    target = core.window.targets[rank]
    if target.epoch != state.NONE:
        raise error(c.ERR_RMA_SYNC, f"this rank holds the lock on rank {rank} already, or is waiting for it")
    core.epoch, core.locks, target.epoch = state.LOCKED, core.locks + 1, state.LOCKING
    if core.log is not None:
        core.log.begin_passive()
    is_granted = assertion != 0
    try:
        if not is_granted:
            request = _request(core, target, mode, may_queue)
            state.complete(request, "Lock")
            is_granted = not request.cancelled
    finally:
        if not is_granted:
            _count_unlock(core)
            epochs.release(core, target)
    if not is_granted:
        return False
    target.epoch = state.UNCHECKED if assertion else state.LOCKED
    target.locked_at = sites.here() + 1
    return True


def unlock(core: WindowCore, rank: int) -> None:
    target = core.window.targets[rank]
    failure = None
    if core.epoch == state.LOCKED and target.epoch > state.NONE:
        epochs.send_notes(core, target, False)
        if not core.engine.can_unlock(target):
            failure = epochs.complete_accesses_to(core, target, False, "Unlock")
        _count_unlock(core)
        target.locked_at = 0
        _release(core, target)
    elif core.unlocked is not target:
        held = "after Lock_all, call Unlock_all" if core.epoch == state.ALL_LOCKED else "it has no such lock"
        raise error(c.ERR_RMA_SYNC, f"this rank cannot unlock rank {rank}: {held}")
    if failure is None:
        core.unlocked = target
        failure = epochs.complete_accesses_to(core, target, False, "Unlock")
        core.unlocked = None
    if failure is not None:
        raise failure
    spinning.keep_up(core.loop, False)


def lock_all(core: WindowCore, assertion: int) -> None:
    epochs.check_assertion(assertion, epochs.NOCHECK, "Lock_all")
    epochs.check_no_epoch(core, "Lock_all")
    if core.log is not None:
        core.log.begin_passive()
    try:
        if not assertion:
            _acquire_all(core)
    except BaseException:
        for target in core.window.targets:
            _release(core, target)
        raise
    core.epoch, core.window.locked_at = state.ALL_LOCKED, sites.here() + 1


def _acquire_all(core: WindowCore) -> int:
    """It waits for a lock only while it holds none of a higher rank, and so deadlocks with nobody who keeps that order.

    All are first asked for at once, as they are usually free.
    """
    requests, targets = [], core.window.targets
    for target in targets:
        target.epoch = state.LOCKED
        requests.append(_request(core, target, locks.SHARED, False))
    waiting.wait_in_step(requests, "Lock_all")
    first_taken = len(requests)
    for index in range(len(requests)):
        request = requests[index]
        state.complete(request, "Lock_all")
        if index > first_taken and not request.cancelled:
            epochs.release(core, targets[index])
        elif request.cancelled:
            first_taken = min(first_taken, index)
    for target in targets[first_taken:]:
        target.epoch = state.LOCKED
        state.complete(_request(core, target, locks.SHARED, True), "Lock_all")
    return 0


def unlock_all(core: WindowCore) -> None:
    failure = None
    if core.epoch == state.ALL_LOCKED:
        epochs.send_notes(core, None, False)
        for target in core.window.busy:
            if not core.engine.can_unlock(target):
                failure = epochs.complete_accesses(core, False, "Unlock_all")
                break
        core.epoch, core.window.locked_at = state.NONE, 0
        for target in core.window.targets:
            _release(core, target)
    elif core.unlocked is not core.window:
        raise error(c.ERR_RMA_SYNC, "Unlock_all needs the epoch of a Lock_all")
    if failure is None:
        core.unlocked = core.window
        failure = epochs.complete_accesses(core, False, "Unlock_all")
        core.unlocked = None
    if failure is not None:
        raise failure
    spinning.keep_up(core.loop, False)


def _request(core: WindowCore, target: Target, mode: int, may_queue: bool) -> Operation:
    now = core.loop.begin_untimed_call()
    try:
        return core.engine.lock(core.window, target, mode, may_queue)
    finally:
        core.loop.end_call(now)


def _release(core: WindowCore, target: Target) -> int:
    if target.epoch == state.LOCKED:
        epochs.release(core, target)
    target.epoch = state.NONE
    return 0


def _count_unlock(core: WindowCore) -> int:
    core.locks -= 1
    if not core.locks:
        core.epoch = state.NONE
    return 0
