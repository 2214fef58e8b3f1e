"""The calls that begin and end a window's epochs."""

from typing import Any, Literal

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error, reraise
from tagwire._native import states
from tagwire._ops.windows import epochs, locking
from tagwire._progress import calls
from tagwire.mpi import _group
from tagwire.mpi._comm.common import OverComm
from tagwire.mpi._group import Group
from tagwire.mpi._windows import state
from tagwire.mpi._windows.state import FAILURES, WinState

EVERY_RANK = -2


class Epochs(OverComm[WinState]):
    def Fence(self, assertion: int = 0) -> None:
        """Completes the accesses of all ranks, and begins an epoch in which any may access any other."""
        window = state.live(self)
        try:
            epochs.fence(window.core, arguments.small(assertion))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)

    def Post(self, group: Group, assertion: int = 0) -> None:
        """Lets the ranks of `group` access this rank's window, until `Wait`."""
        window = state.enter(self, "Post")
        try:
            epochs.post(window.core, _ranks_of(window, group), arguments.small(assertion))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Post")

    def Start(self, group: Group, assertion: int = 0) -> None:
        """Begins to access the ranks of `group`, once each has called `Post`."""
        window = state.enter(self, "Start")
        try:
            epochs.start(window.core, _ranks_of(window, group), arguments.small(assertion))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Start")

    def Complete(self) -> None:
        """Completes the accesses since `Start`, and tells their targets."""
        window = state.enter(self, "Complete")
        try:
            epochs.complete(window.core, "Complete")
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Complete")

    def Wait(self) -> Literal[True]:
        """Waits until each rank of the group of `Post` has called `Complete`."""
        _wait(self, True, "Wait")
        return True

    def Test(self) -> bool:
        """Whether `Wait` would return at once. If so, it ends the epoch as `Wait` does."""
        return _wait(self, False, "Test")

    def Lock(self, rank: int, lock_type: int = c.LOCK_EXCLUSIVE, assertion: int = 0) -> None:
        """Waits for the lock on the window of `rank`, which need make no call. Ranks get it in the order they ask."""
        _lock(self, rank, lock_type, assertion, True)

    def _try_lock_(self, rank: int) -> bool:
        """Takes the exclusive lock if it is free. MPI has no such call."""
        return _lock(self, rank, c.LOCK_EXCLUSIVE, 0, False)

    def Unlock(self, rank: int) -> None:
        """Completes the accesses to `rank`, and releases its lock."""
        window = state.enter(self, "Unlock")
        target = window.rank(rank)
        try:
            if target != states.PROC_NULL:
                locking.unlock(window.core, target)
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Unlock")

    def Lock_all(self, assertion: int = 0) -> None:
        """Takes a shared lock on every rank. The others need make no call."""
        window = state.enter(self, "Lock_all")
        try:
            locking.lock_all(window.core, arguments.small(assertion))
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Lock_all")

    def Unlock_all(self) -> None:
        """Completes all accesses, and releases the locks of `Lock_all`."""
        window = state.enter(self, "Unlock_all")
        try:
            locking.unlock_all(window.core)
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Unlock_all")

    def Flush(self, rank: int) -> None:
        """Completes this rank's accesses to `rank`, there as well as here."""
        _flush(self, rank, False, False, "Flush")

    def Flush_all(self) -> None:
        """Completes all this rank's accesses, at their targets as well as here."""
        _flush(self, None, True, False, "Flush_all")

    def Flush_local(self, rank: int) -> None:
        """Waits until the buffers of this rank's accesses to `rank` are filled, or may be changed."""
        _flush(self, rank, False, True, "Flush_local")

    def Flush_local_all(self) -> None:
        """Like `Flush_local`, for every rank."""
        _flush(self, None, True, True, "Flush_local_all")

    def Sync(self) -> None:
        """Orders this rank's loads from the window, and its stores to it, before those that follow."""
        window = state.enter(self, "Sync")
        try:
            epochs.sync(window.core)
        except FAILURES as cause:
            reraise(window.translate(cause), cause)
        calls.leave_at_once("Sync")


def _ranks_of(window: WinState, group: Group) -> list[int]:
    ranks, known = [], window.core.window.scope.ranks
    for member in _group.members_of(group):
        if member not in known:
            raise error(c.ERR_GROUP, "the group has processes that are not among the window's")
        ranks.append(known[member])
    return ranks


def _lock(handle: object, rank: int, lock_type: int, assertion: int, may_queue: bool) -> bool:
    window = state.enter(handle, "Lock")
    target = window.rank(rank)
    try:
        is_granted = target == states.PROC_NULL or locking.lock(
            window.core, target, arguments.small(lock_type), arguments.small(assertion), may_queue
        )
    except FAILURES as cause:
        reraise(window.translate(cause), cause)
    calls.leave_at_once("Lock")
    return is_granted


def _wait(handle: object, blocks: bool, call: str) -> bool:
    window = state.enter(handle, call)
    try:
        is_over = epochs.wait(window.core, blocks)
    except FAILURES as cause:
        reraise(window.translate(cause), cause)
    if blocks:
        calls.leave_at_once(call)
    return is_over


def _flush(handle: object, rank: Any, is_for_all: bool, is_local: bool, call: str) -> int:
    window = state.enter(handle, call)
    target = EVERY_RANK if is_for_all else window.rank(rank)
    try:
        if target != states.PROC_NULL:
            epochs.flush(window.core, target, is_local, call)
    except FAILURES as cause:
        reraise(window.translate(cause), cause)
    calls.leave_at_once(call)
    return 0
