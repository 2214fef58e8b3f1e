"""What remains to be done when a request's operation has finished."""

from typing import Any, cast

from tagwire._api.requests import load_once
from tagwire._engine.operation import Operation
from tagwire._progress import waiting
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.memory import uninitialised
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._data.regions import Scattered
from tagwire.mpi._status import Status
from tagwire_common.errors import Truncated


class Ending:
    """That of a send or a collective: nothing."""

    has_effects = False
    """Whether `settle` or `dispose` does anything."""

    def settle(self, operation: Operation) -> None:
        """Puts results where the program expects them. May be called more than once."""

    def describe(self, comm: CommState, operation: Operation, status: Status | None) -> None:
        if status is not None:
            status._fill_(c.ANY_SOURCE, c.ANY_TAG, 0)
            status.cancelled = operation.cancelled

    def load(self, operation: Operation) -> None:
        """Prepares `value`. A signal handler may raise in here, so it comes before any request is retired."""

    def value(self, operation: Operation) -> Any:
        """What the lower-case `wait` returns."""

    def cancel(self, operation: Operation) -> None:
        waiting.cancel(operation)

    def dispose(self) -> None:
        """Called once, last of all."""


class Nobody(Ending):
    """A receive from PROC_NULL."""

    def describe(self, comm: CommState, operation: Operation, status: Status | None) -> None:
        if status is not None:
            status._fill_(c.PROC_NULL, c.ANY_TAG, 0)


class Received(Ending):
    def describe(self, comm: CommState, operation: Operation, status: Status | None) -> None:
        if _has_message(operation):
            comm.describe(operation, status)
        else:
            super().describe(comm, operation, status)


class ObjectReceived(Received):
    def load(self, operation: Operation) -> None:
        if _has_message(operation) and operation.nbytes:
            load_once(operation, pickle._codec.unpack)

    def value(self, operation: Operation) -> Any:
        value, error = cast(Any, operation.result) or (None, None)
        if error is not None:
            raise error
        return value


class ObjectCopied(ObjectReceived):
    """An object receive that was given a buffer. That gets the pickle, if it fits, for programs that call `Wait`."""

    has_effects = True

    def __init__(self, room: memoryview) -> None:
        self._room: memoryview | None = room

    def settle(self, operation: Operation) -> None:
        room, self._room = self._room, None
        if _has_message(operation):
            copy_if_it_fits(operation.buffer, room)


def copy_if_it_fits(data: Any, room: memoryview | None) -> None:
    if room is not None and 0 < len(data) <= len(room):
        room[: len(data)] = data


class Unpacking(Received):
    """A receive into a datatype with gaps, by way of `room`."""

    has_effects = True

    def __init__(self, region: Scattered) -> None:
        self.room = uninitialised(len(region))
        self._region: Scattered | None = region

    def settle(self, operation: Operation) -> None:
        region, self._region = self._region, None
        if region is not None and _has_message(operation):
            region.unpack(self.room[: operation.nbytes])


class Exchange(Ending):
    """A send and a receive as one request, whose status is the receive's."""

    has_effects = True

    def __init__(self, receive: Operation, ending: Ending) -> None:
        self._receive = receive
        self._ending_ = ending

    def settle(self, operation: Operation) -> None:
        self._ending_.settle(self._receive)

    def describe(self, comm: CommState, operation: Operation, status: Status | None) -> None:
        self._ending_.describe(comm, self._receive, status)

    def cancel(self, operation: Operation) -> None:
        self._ending_.cancel(self._receive)


def _has_message(operation: Operation) -> bool:
    return operation.done and not operation.cancelled and (not operation.failure or type(operation.error) is Truncated)


SENT: Ending = Ending()
NOBODY = Nobody()
RECEIVED: Ending = Received()
OBJECT = ObjectReceived()
