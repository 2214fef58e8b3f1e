"""Prequest: a call that is set up once and started many times."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from tagwire.core.operation import Operation
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errors import error
from tagwire.mpi._requests.endings import SENT, Ending
from tagwire.mpi._requests.request import Request
from tagwire.mpi._unsupported import lacking

__all__ = ["Prequest"]

Starter = Callable[[], tuple[Operation, Ending]]


class _Repeatable:
    operation: Operation | None = None
    ending = SENT

    def __init__(self, start: Starter) -> None:
        self.start = start


@lacking("partitioned communication", "Pready Pready_range Pready_list Parrived")
class Prequest(Request):
    """A persistent request. It is inactive until started, and again once waited for."""

    # Copies of the handle must see each start, so these live in the shared state.
    @property
    def _operation(self) -> Operation | None:
        return self._state and self._state.operation

    @_operation.setter
    def _operation(self, operation: Operation | None) -> None:
        self._live().operation = operation

    @property
    def _ending(self) -> Ending:  # type: ignore[override]
        return SENT if self._state is None else self._state.ending

    def _share(self, other: Self) -> None:
        if other and not isinstance(other, Prequest):
            raise TypeError("expected a persistent request")
        self._state, self._comm = other._state, other._comm

    def _plain_class(self) -> type[Any]:
        return Prequest

    def _retire(self) -> None:
        self._live().operation = None

    def Start(self) -> None:
        state = self._live()
        if state.operation is not None:
            raise self._comm.error(c.ERR_REQUEST, "this persistent request is active: wait for it before a new Start")
        state.operation, state.ending = state.start()

    @classmethod
    def Startall(cls, requests: Sequence["Prequest"]) -> None:
        for request in requests:
            if not isinstance(request, Prequest):
                cls._expect(request)
                raise error(c.ERR_REQUEST, "only a persistent request can be started")
        for request in requests:
            request.Start()


def persistent(comm: CommState, start: Starter) -> Prequest:
    request = Prequest._of(_Repeatable(start))
    request._comm = comm
    return request
