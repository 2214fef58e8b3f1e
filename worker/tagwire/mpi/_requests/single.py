"""Waiting for, testing, cancelling and freeing one request."""

from collections.abc import Callable
from typing import Any, Self
from weakref import ref

from tagwire._api.direct import check_tag_fits
from tagwire._engine.operation import Operation
from tagwire._progress import interrupts, waiting
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import LARGEST_TAG
from tagwire.mpi._handles import Handle
from tagwire.mpi._requests.endings import SENT, Ending, Received
from tagwire.mpi._requests.fields import RequestFields
from tagwire.mpi._status import Status, check_status
from tagwire_common.errors import PeerFailed

Starter = Callable[[], tuple[Operation, Ending]]


class Repeatable:
    """The state of a persistent request. Every handle on it, of whatever class, follows its starts."""

    def __init__(self, start: Starter) -> None:
        self.start = start
        self._handles: list[ref[SingleRequest]] = []

    def enlist(self, handle: "SingleRequest") -> None:
        self._handles = [*(each for each in self._handles if each() is not None), ref(handle)]

    def tell_handles(self, operation: Operation | None, ending: Ending) -> None:
        for each in self._handles:
            handle = each()
            if handle is not None and handle._state_ is self:
                handle._operation_, handle._ending_ = operation, ending


def _was_interrupted(receive: Operation) -> bool:
    """Whether a death ended a wildcard receive that had matched nothing, and that can be posted again."""
    has_room = receive.allocates or receive.buffer is not None
    return receive.peer == c.ANY_SOURCE and has_room and isinstance(receive.error, PeerFailed)


@uninterrupted
class SingleRequest(Handle[Any], RequestFields):
    _state_: Any = vars(RequestFields)["_state_"]  # Handle's default would hide the field.

    def _share_(self, other: Self) -> None:
        self._state_, self._operation_ = other._state_, other._operation_
        self._ending_, self._comm_ = other._ending_, other._comm_
        if isinstance(self._state_, Repeatable):
            self._state_.enlist(self)

    def toint(self) -> int:
        """Returns a number that stands for the request."""
        self._simple_ = False  # its number must be given back
        return super().toint()

    @classmethod
    def fromint(cls, arg: int, /) -> Self:
        """Returns the request that `toint` gave this number for."""
        return cls.__new__(cls, super().fromint(arg))

    def _report_(self, status: Status | None) -> None:
        """For a request that is done, null or inactive."""
        operation = self._operation_
        if operation is not None:
            self._ending_.settle(operation)
            self._ending_.describe(self._comm_, operation, status)
        elif status is not None:
            status._fill_(c.ANY_SOURCE, c.ANY_TAG, 0)

    def _prepare_(self, load: bool) -> None:
        """Does the slow part of concluding, after which an interrupt still leaves the request active."""
        if self._operation_ is not None:
            if load:
                self._ending_.load(self._operation_)
            if isinstance(self._ending_, Received) and not self._operation_.failure:
                self._ending_.settle(self._operation_)

    def _finish_(self, status: Status | None, load: bool) -> Any:
        self._prepare_(load)
        interrupts.attempt()
        return self._conclude_(status, load)

    def _conclude_(self, status: Status | None, load: bool) -> Any:
        """Reports, retires the request, and raises its error. With `load`, returns the object that it received."""
        operation, ending = self._operation_, self._ending_
        if operation is None:
            self._report_(status)
            return None
        if status is None and not operation.failure and not ending.has_effects:
            self._retire_()
            return ending.value(operation) if load else None
        if isinstance(ending, Received) and _was_interrupted(operation):
            raise self._stay_pending_(operation)
        if isinstance(ending, Received) and status is not None:
            check_tag_fits(operation.tag, LARGEST_TAG)
        try:
            self._report_(status)
        finally:
            self._retire_()
            ending.dispose()
        if operation.error is not None:
            raise self._comm_.translate(operation.error)
        return ending.value(operation) if load else None

    def _stay_pending_(self, failed: Operation) -> BaseException:
        """In ULFM, a death interrupts the wait for a wildcard receive, and leaves the receive posted."""
        into = None if failed.allocates else failed.buffer
        self._operation_ = self._comm_.core.irecv(into, c.ANY_SOURCE, failed.tag if failed.mask else c.ANY_TAG)
        return self._comm_.error(c.ERR_PROC_FAILED_PENDING, str(failed.error))

    def _retire_(self) -> None:
        self._operation_ = None
        if self._simple_:
            self._state_ = None
        elif isinstance(self._state_, Repeatable):
            self._state_.tell_handles(None, SENT)
        else:
            self._release_()

    def _block_(self, status: Status | None, call: str) -> None:
        if status is not None:
            check_status(status)
        operation = self._operation_
        if operation is not None and not operation.done:
            waiting.wait_all((operation,), call)

    def _poll_(self, status: Status | None) -> bool:
        if status is not None:
            check_status(status)
        operation = self._operation_
        if operation is not None and not operation.done:
            waiting.poll((operation,))
        return operation is None or operation.done

    @uninterrupted
    def _Wait_(self, status: Status | None) -> bool:
        self._block_(status, "Wait")
        self._finish_(status, False)
        return True

    def wait(self, status: Status | None = None) -> Any:
        """Returns the received object, if the request is for one."""
        self._block_(status, "wait")
        return self._finish_(status, True)

    def Test(self, status: Status | None = None) -> bool:
        """Whether the request has completed. If so, it finishes it as `Wait` would."""
        if done := self._poll_(status):
            self._finish_(status, False)
        return done

    def test(self, status: Status | None = None) -> tuple[bool, Any]:
        """Returns whether the request has completed, and if so its object."""
        return (True, self._finish_(status, True)) if self._poll_(status) else (False, None)

    def Get_status(self, status: Status | None = None) -> bool:
        """Like `Test`, but leaves the request to be waited for."""
        if done := self._poll_(status):
            self._report_(status)
        return done

    def get_status(self, status: Status | None = None) -> bool:
        """Like `Get_status`, for a request of an object."""
        return self.Get_status(status)

    def Cancel(self) -> None:
        """The request must still be waited for. Its status then says whether it was cancelled in time."""
        self._live_()
        if self._operation_ is not None:
            self._ending_.cancel(self._operation_)

    def cancel(self) -> None:
        """The same as `Cancel`."""
        self.Cancel()

    def Free(self) -> None:
        """Gives up the handle. The operation carries on."""
        self._live_()
        operation, ending = self._operation_, self._ending_
        self._operation_ = None
        self._release_()
        if operation is None or not ending.has_effects:
            return

        def finish() -> None:
            ending.settle(operation)
            ending.dispose()

        if operation.done:
            finish()
        else:
            waiting.watch(operation, finish)
