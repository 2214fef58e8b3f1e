from typing import Literal

from tagwire._progress.pending import Pending
from tagwire._progress.waiters import Waiter
from tagwire._rank.interpreter import ThreadCopy
from tagwire._rank.session import Session

class WaitCopy:
    call: str
    mode: Literal["all", "any"]
    serial: int
    since: int
    timed: bool
    needs: list[Pending]

class CommCopy:
    context: int
    name: str
    first_group: int
    members: tuple[int, ...]
    collectives: list[int]

class Snapshot:
    now_ns: int
    threads: dict[int, ThreadCopy]
    waits: dict[int, WaitCopy]
    comms: list[CommCopy]
    posted: list[Pending]
    unexpected: list[Pending]
    sends: list[Pending]
    awaited: list[Pending]
    steps: list[Pending]
    lock_tables: list[tuple[int, int, tuple[int, ...], list[tuple[int, int, int]]]]
    """The context, target, members and `listing` of each."""
    locks: list[tuple[int, int | None, int]]
    """The context, target and site of those that it holds."""
    schedules: int
    telemetry: bytes
    has_native_callers: bool
    polls: list[tuple[str, Literal["all", "any"], int, list[Pending], int]]
    """The call, mode, site, needs and start of each."""
    polls_in_main_thread: bool
    polling_since: int
    polling_idle_ns: int

def take(session: Session) -> Snapshot: ...
def own_wait(waiter: Waiter) -> WaitCopy: ...
