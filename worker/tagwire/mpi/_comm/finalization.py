"""The wait in Finalize. It is an agreement and not a barrier, because a rank may just as well exit without the call."""

import os
import sys
from functools import cache

from tagwire._engine.operation import Operation
from tagwire._ops import sends
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator
from tagwire._rank import process
from tagwire.mpi._comm.predefined import WORLD

_rank_pid = 0


def prepare() -> None:
    global _rank_pid
    _rank_pid = os.getpid()
    process.before_leaving(_release_the_others)


def await_the_others() -> None:
    # A failing rank's `finally` must not keep its error from being reported, nor its exit handler hold up the others.
    if _takes_part() and sys.exception() is None and not process.has_failed():
        calls.record_entry("Finalize")
        meeting, decision = _vote()
        sends.complete(meeting, decision, "Finalize")


def _release_the_others() -> None:
    """Its sends and windows keep this rank until others end, and those may be waiting for it in Finalize."""
    if _takes_part() and WORLD.core.must_outstay_peers():
        _vote()


def _takes_part() -> bool:
    return os.getpid() == _rank_pid


@cache
def _vote() -> tuple[Communicator, Operation]:
    meeting = WORLD.core.derive(WORLD.core.members, "Finalize")
    meeting.name = WORLD.core.name
    return meeting, meeting.agree(0)
