"""Waiting for, testing, cancelling and freeing one request."""

from typing import Any, Self

from tagwire.core.operation import Operation
from tagwire.errors import PeerFailed
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._handles import Handle
from tagwire.mpi._requests.endings import SENT, Ending, Received
from tagwire.mpi._status import Status, check_status
from tagwire.runtime import channel


def _was_interrupted(receive: Operation) -> bool:
    """Whether a death ended a wildcard receive that had matched nothing, and that can be posted again."""
    has_room = receive.allocates or receive.buffer is not None
    return receive.peer == c.ANY_SOURCE and has_room and isinstance(receive.error, PeerFailed)


class SingleRequest(Handle[Any]):
    _operation: Operation | None = None
    """None while the request is null or inactive."""
    _ending: Ending = SENT
    _comm: CommState = CommState()
    _simple = False
    """Whether finishing it without a status or an error takes no more than making it null."""

    def _share(self, other: Self) -> None:
        self._state, self._operation = other._state, other._operation
        self._ending, self._comm = other._ending, other._comm

    def toint(self) -> int:
        self._simple = False  # its number must be given back
        return super().toint()

    def _report(self, status: Status | None) -> None:
        """For a request that is done, null or inactive."""
        operation = self._operation
        if operation is not None:
            self._ending.settle(operation)
            self._ending.describe(self._comm, operation, status)
        elif status is not None:
            status._fill(c.ANY_SOURCE, c.ANY_TAG, 0)

    def _conclude(self, status: Status | None, load: bool) -> Any:
        """Reports, retires the request, and raises its error. With `load`, returns the object that it received."""
        operation, ending = self._operation, self._ending
        if operation is None:
            self._report(status)
            return None
        if status is None and not operation.failure and not ending.has_effects:
            self._retire()
            return ending.value(operation) if load else None
        if isinstance(ending, Received) and _was_interrupted(operation):
            raise self._stay_pending(operation)
        try:
            self._report(status)
        finally:
            self._retire()
            ending.dispose()
        if operation.error is not None:
            raise self._comm.translate(operation.error)
        return ending.value(operation) if load else None

    def _stay_pending(self, failed: Operation) -> BaseException:
        """In ULFM, a death interrupts the wait for a wildcard receive, and leaves the receive posted."""
        into = None if failed.allocates else failed.buffer
        self._operation = self._comm.channel.irecv(into, c.ANY_SOURCE, failed.tag if failed.mask else c.ANY_TAG)
        return self._comm.error(c.ERR_PROC_FAILED_PENDING, str(failed.error))

    def _retire(self) -> None:
        self._operation = None
        if self._simple:
            self._state = None
        else:
            self._release()

    def _block(self, status: Status | None, call: str) -> None:
        if status is not None:
            check_status(status)
        operation = self._operation
        if operation is not None and not operation.done:
            channel.wait_all((operation,), call)

    def _poll(self, status: Status | None) -> bool:
        if status is not None:
            check_status(status)
        operation = self._operation
        if operation is not None and not operation.done:
            channel.poll((operation,))
        return operation is None or operation.done

    def Wait(self, status: Status | None = None) -> bool:
        operation = self._operation
        if status is None and self._simple and operation is not None:
            if not operation.done:
                channel.wait_all((operation,), "Wait")
            if not operation.failure:
                self._state = self._operation = None
                return True
        self._block(status, "Wait")
        self._conclude(status, False)
        return True

    def wait(self, status: Status | None = None) -> Any:
        """Returns the received object, if the request is for one."""
        self._block(status, "wait")
        return self._conclude(status, True)

    def Test(self, status: Status | None = None) -> bool:
        if done := self._poll(status):
            self._conclude(status, False)
        return done

    def test(self, status: Status | None = None) -> tuple[bool, Any]:
        return (True, self._conclude(status, True)) if self._poll(status) else (False, None)

    def Get_status(self, status: Status | None = None) -> bool:
        """Like `Test`, but leaves the request to be waited for."""
        if done := self._poll(status):
            self._report(status)
        return done

    def get_status(self, status: Status | None = None) -> bool:
        return self.Get_status(status)

    def Cancel(self) -> None:
        """The request must still be waited for. Its status then says whether it was cancelled in time."""
        self._live()
        if self._operation is not None:
            self._ending.cancel(self._operation)

    def cancel(self) -> None:
        self.Cancel()

    def Free(self) -> None:
        """Gives up the handle. The operation carries on."""
        self._live()
        operation, ending = self._operation, self._ending
        SingleRequest._retire(self)
        if operation is None or not ending.has_effects:
            return

        def finish() -> None:
            ending.settle(operation)
            ending.dispose()

        if operation.done:
            finish()
        else:
            channel.watch(operation, finish)
