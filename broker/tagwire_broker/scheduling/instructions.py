"""What the scheduler asks of whoever drives it."""

from collections.abc import Callable
from typing import NamedTuple

from tagwire_broker.scheduling.record import Record
from tagwire_common.protocol.messages import ToWorker


class Send(NamedTuple):
    """Dropped if the worker has no session: what still matters is said again when it registers."""

    worker: str
    message: ToWorker


class Changed(NamedTuple):
    """The record must be stored before any further message about its job is sent."""

    record: Record


class Launched(NamedTuple):
    record: Record


class WorldEnded(NamedTuple):
    """A spawned one."""

    record: Record
    ranks: range


class TimedOut(NamedTuple):
    """Find out what the job's ranks are doing, and then stop them."""

    record: Record


class Finished(NamedTuple):
    record: Record


class Dismiss(NamedTuple):
    """Tell a joining worker how its job turned out, if that has ended."""

    worker: str
    job: str


class Removed(NamedTuple):
    """End the worker's session. `lost` says why, unless it left in good order."""

    worker: str
    name: str
    lost: str = ""


Instruction = Send | Changed | Launched | WorldEnded | TimedOut | Finished | Dismiss | Removed
Emit = Callable[[Instruction], None]
