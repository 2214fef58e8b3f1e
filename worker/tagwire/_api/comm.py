"""Communicators: a group of ranks, and a space in which their messages match."""

from __future__ import annotations

import pickle
from typing import Any, Self

from tagwire._api.collectives import Collectives
from tagwire._api.direct import NativeDirect, receive_probed
from tagwire._api.requests import Message
from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process

ANY_SOURCE = -1
ANY_TAG = -1


@uninterrupted
class Probe:
    """A message that is waiting: its `source`, `tag` and `nbytes`. A claimed one can be received only through this."""

    def __init__(self, comm: Communicator, operation: Operation) -> None:
        self._core = comm
        self._operation = operation
        self.source = comm.source_of(operation)
        self.tag = operation.tag
        self.nbytes = operation.nbytes

    def recv(self) -> Message:
        """Receives the object that was probed."""
        return receive_probed(self._core, self._operation)

    def recv_into(self, buf: Any) -> Message:
        """Receives the message that was probed into `buf`."""
        return receive_probed(self._core, self._operation, buf, into=True)

    def __repr__(self) -> str:
        return f"Probe(source={self.source}, tag={self.tag}, nbytes={self.nbytes})"


@uninterrupted
class Comm(NativeDirect, Collectives):
    """Get one from `tagwire.world()`, `dup()`, `split()` or `shrink()`. Every call is safe from any thread."""

    def probe(
        self,
        source: int = ANY_SOURCE,
        tag: int = ANY_TAG,
        *,
        mask: int | None = None,
        claim: bool = False,
        timeout: float | None = None,
    ) -> Probe:
        """Waits for a fitting message without receiving it. `claim` hides it from every other receive."""
        operation = self._core.probe(source, tag, mask, claim)
        self._core.complete(operation, "probe", timeout)
        return Probe(self._core, operation)

    def iprobe(
        self, source: int = ANY_SOURCE, tag: int = ANY_TAG, *, mask: int | None = None, claim: bool = False
    ) -> Probe | None:
        """Like `probe`, but returns None at once if no message matches."""
        operation = self._core.iprobe(source, tag, mask, claim)
        return None if operation is None else Probe(self._core, operation)

    @property
    def failed(self) -> frozenset[int]:
        """The ranks of this communicator that are known to have died."""
        return frozenset(self._core.failed())

    def revoke(self) -> None:
        """Makes every rank's calls on this communicator raise Revoked, except `shrink` and `agree`."""
        self._core.revoke()

    def shrink(self) -> Self:
        """A new communicator of the living ranks, in their order. All of them must call it."""
        decision = self._core.decide(0, "shrink")
        survivors = [member for member in self._core.members if member not in decision.absent]
        return type(self)(self._core.derive(survivors, ("shrink", decision.round)))

    def agree(self, flag: int) -> int:
        """The bitwise AND of the living ranks' flags, the same on each whoever dies. A bool gives a bool."""
        agreed = self._core.decide(flag, "agree").flag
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
