"""Prequest: a call that is set up once and started many times."""

from collections.abc import Sequence
from typing import Self

from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errors import error
from tagwire.mpi._requests.request import Request
from tagwire.mpi._requests.single import Repeatable, Starter
from tagwire.mpi._unsupported import lacking

__all__ = ["Prequest"]


@lacking("partitioned communication", "Pready Pready_range Pready_list Parrived")
@uninterrupted
class Prequest(Request):
    """A persistent request. It is inactive until started, and again once waited for."""

    def _share_(self, other: Self) -> None:
        if other and not isinstance(other._state_, Repeatable):
            raise TypeError("expected a persistent request")
        super()._share_(other)

    def Start(self) -> None:
        """Starts the operation once more."""
        state = self._live_()
        if self._operation_ is not None:
            raise self._comm_.error(c.ERR_REQUEST, "this persistent request is active: wait for it before a new Start")
        state.tell_handles(*state.start())

    @classmethod
    def Startall(cls, requests: Sequence["Prequest"]) -> None:
        """Starts each of these requests."""
        for request in requests:
            if not isinstance(request, Prequest):
                cls._expect_(request)
                raise error(c.ERR_REQUEST, "only a persistent request can be started")
        for request in requests:
            request.Start()


def persistent(comm: CommState, start: Starter) -> Prequest:
    state = Repeatable(start)
    request = Prequest._of_(state)
    state.enlist(request)
    request._comm_ = comm
    return request
