"""Communicators: a group of ranks, and a space in which their messages match."""

from __future__ import annotations

import pickle
from typing import Any, Self

from tagwire._api.collectives import Collectives
from tagwire._api.messages import Messages, core_of
from tagwire._native import handles
from tagwire._ops import receives
from tagwire._progress.communicator import Communicator
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process


@uninterrupted
class Comm(Messages, Collectives):
    """Get one from `tagwire.world()`, `dup()`, `split()` or `shrink()`. Every call is safe from any thread."""

    def __init__(self, core: Communicator) -> None:
        handles.refer(self, core)
        self._core = core_of(self)

    @property
    def failed(self) -> frozenset[int]:
        """The ranks of this communicator that are known to have died."""
        return frozenset(self._core.failed())

    def revoke(self) -> None:
        """Makes every rank's calls on this communicator raise Revoked, except `shrink` and `agree`."""
        self._core.revoke()

    def shrink(self) -> Self:
        """A new communicator of the living ranks, in their order. All of them must call it."""
        decision = receives.decide(core_of(self), 0, "shrink")
        survivors = [member for member in self._core.members if member not in decision.absent]
        return type(self)(self._core.derive(survivors, ("shrink", decision.round)))

    def agree(self, flag: int) -> int:
        """The bitwise AND of the living ranks' flags, the same on each whoever dies. A bool gives a bool."""
        agreed = receives.decide(core_of(self), flag, "agree").flag
        return bool(agreed) if isinstance(flag, bool) else agreed

    def __reduce__(self) -> Any:
        raise pickle.PicklingError("a Comm belongs to its rank, and cannot be sent or copied; dup() makes another")

    def __repr__(self) -> str:
        return f"<tagwire.Comm {self._core.name}: rank {self.rank} of {self.size}>"


_worlds: dict[Communicator, Comm] = {}


def world() -> Comm:
    """The communicator of all the job's ranks. Outside a job it is a world of one."""
    core = process.world()
    return _worlds.get(core) or _worlds.setdefault(core, Comm(core))
