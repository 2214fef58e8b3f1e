"""Grequest: a request that the program itself completes."""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, Self, cast

from tagwire import _constants as c
from tagwire._errors import call_back, error
from tagwire._native import handles, states
from tagwire._native.buffers import Buffer
from tagwire._native.handles import StatusFields
from tagwire._ops import receives, requests, sends
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status
from tagwire_common.protocol.views import GENERALIZED_REQUESTS

__all__ = ["Grequest"]

Callback = Callable[..., object] | None

_tags = count()


@cache
def _loopback() -> Communicator:
    """Completion is a message to oneself, so that these requests can be waited for together with any others."""
    world = process.world()
    loopback = world.derive([process.config().rank], GENERALIZED_REQUESTS)
    loopback.name = GENERALIZED_REQUESTS
    return loopback


class _Callbacks(requests.RequestState):
    completed = False
    is_freed = False
    result: Any = None

    def __init__(self, query: Callback, free: Callback, cancel: Callback, args: Any, kwargs: Any) -> None:
        self.comm, self.owner, self.has_effects, self.tag = _loopback(), SELF, True, next(_tags)
        self.operation = receives.post(self.comm, None, 0, self.tag, 2**63 - 1, False)
        self._query, self._free, self._cancel = query, free, cancel
        self._args, self._kwargs = tuple(args or ()), dict(kwargs or {})

    def _call(self, function: Callback, *first: Any) -> None:
        if function is not None:
            call_back(function, *first, *self._args, **self._kwargs)

    def describe(self, status: StatusFields | None) -> None:
        answer = Status()
        self._call(self._query, answer)
        if status is not None:
            handles.fill(status, answer.source, answer.tag, answer.count, answer.cancelled)

    def value(self) -> Any:
        return self.result

    def cancel(self) -> None:
        self._call(self._cancel, self.completed)

    def dispose(self) -> None:
        self._call(self._free)


@uninterrupted
class Grequest(Request):
    """A generalized request."""

    @classmethod
    def Start(
        cls,
        query_fn: Callback = None,
        free_fn: Callback = None,
        cancel_fn: Callback = None,
        args: tuple[Any, ...] | None = None,
        kwargs: dict[str, Any] | None = None,
    ) -> Self:
        """Returns a request for an operation of your own, which `Complete` ends."""
        return cls._of_(_Callbacks(query_fn, free_fn, cancel_fn, args, kwargs))

    def _share_(self, other: Self) -> None:
        if other and not isinstance(other._state_, _Callbacks):
            raise TypeError("expected a generalized request")
        super()._share_(other)

    def Free(self) -> None:
        """The free function runs now, or else when a copy of this handle completes the request."""
        callbacks = cast(_Callbacks, self._live_())
        handles.release(self)
        callbacks.is_freed = True
        if callbacks.completed:
            callbacks.dispose()

    def Complete(self) -> None:
        """Marks the request as completed."""
        self.complete()

    def complete(self, obj: Any = None) -> None:
        """Completes the request. The lower-case `wait` then returns `obj`."""
        callbacks = self._state_
        if not isinstance(callbacks, _Callbacks) or callbacks.completed:
            raise error(c.ERR_REQUEST, "this generalized request is null, or already complete")
        callbacks.completed, callbacks.result = True, obj
        calls.record_entry("Complete")
        sends.send(callbacks.comm, Buffer(), 0, callbacks.tag, states.STANDARD, "Complete")
        if callbacks.is_freed:
            callbacks.dispose()
