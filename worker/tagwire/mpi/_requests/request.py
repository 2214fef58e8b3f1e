"""Request, with the calls that wait for or test several at once."""

from collections.abc import Sequence
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._progress import interrupts, waiting
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._errors import MPIError, error
from tagwire.mpi._requests.endings import RECEIVED, SENT
from tagwire.mpi._requests.fields import finish_simply, introduce
from tagwire.mpi._requests.single import SingleRequest
from tagwire.mpi._status import Status, check_status

__all__ = ["REQUEST_NULL", "Request"]

Requests = Sequence["Request"]
Statuses = list[Status] | None


@uninterrupted
class Request(SingleRequest, kind="Request", invalid=c.ERR_REQUEST):
    """A call that finishes later. Null and inactive requests in a list are passed over."""

    @classmethod
    def Waitall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Waits until all the requests have completed."""
        if statuses is not None or not finish_simply(requests, "Waitall"):
            waiting.wait_all(_operations(requests), "Waitall")
            _conclude_each(requests, statuses, False)
        return True

    @classmethod
    def waitall(cls, requests: Requests, statuses: Statuses = None) -> list[Any]:
        """Waits until all the requests have completed, and returns their objects."""
        waiting.wait_all(_operations(requests), "waitall")
        return _conclude_each(requests, statuses, True)

    @classmethod
    def Testall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Whether all the requests have completed. If so, it finishes them as `Waitall` would."""
        if done := _all_done(requests, statuses):
            _conclude_each(requests, statuses, False)
        return done

    @classmethod
    def testall(cls, requests: Requests, statuses: Statuses = None) -> tuple[bool, list[Any] | None]:
        """Returns whether all the requests have completed, and if so their objects."""
        return (True, _conclude_each(requests, statuses, True)) if _all_done(requests, statuses) else (False, None)

    @classmethod
    def Get_status_all(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Like `Testall`, but leaves the requests active."""
        if done := _all_done(requests, statuses):
            _report_each(requests, statuses)
        return done

    @classmethod
    def get_status_all(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Like `Get_status_all`, for requests of objects."""
        return cls.Get_status_all(requests, statuses)

    @classmethod
    def Waitany(cls, requests: Requests, status: Status | None = None) -> int:
        """The index of a finished request, or UNDEFINED if none is active."""
        return _conclude_any(requests, status, "Waitany", False)[0]

    @classmethod
    def waitany(cls, requests: Requests, status: Status | None = None) -> tuple[int, Any]:
        """Waits for one of the requests, and returns its index and its object."""
        index, _, value = _conclude_any(requests, status, "waitany", True)
        return index, value

    @classmethod
    def Testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        """Returns the index of a request that has completed, and whether there was one."""
        return _conclude_any(requests, status, "", False)[:2]

    @classmethod
    def testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool, Any]:
        """Like `Testany`, and also returns that request's object."""
        return _conclude_any(requests, status, "", True)

    @classmethod
    def Get_status_any(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        """Like `Testany`, but leaves the request active."""
        index, request = _first_done(requests, status, "")
        if request is not None:
            request._report_(status)
        return index, request is not None

    @classmethod
    def get_status_any(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        """Like `Get_status_any`, for requests of objects."""
        return cls.Get_status_any(requests, status)

    @classmethod
    def Waitsome(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """The indices of the finished requests, or None if none is active."""
        return _conclude_some(requests, statuses, "Waitsome", False)[0]

    @classmethod
    def waitsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[list[int] | None, list[Any] | None]:
        """Waits for at least one of the requests, and returns the indices and objects of those that completed."""
        return _conclude_some(requests, statuses, "waitsome", True)

    @classmethod
    def Testsome(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Returns the indices of the requests that have completed, or None if none is active."""
        return _conclude_some(requests, statuses, "", False)[0]

    @classmethod
    def testsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[list[int] | None, list[Any] | None]:
        """Like `Testsome`, and also returns their objects."""
        return _conclude_some(requests, statuses, "", True)

    @classmethod
    def Get_status_some(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Like `Testsome`, but leaves the requests active."""
        indices = _some_done(requests, "")
        _report_each([requests[index] for index in indices or ()], statuses)
        return indices

    @classmethod
    def get_status_some(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Like `Get_status_some`, for requests of objects."""
        return cls.Get_status_some(requests, statuses)


introduce(Request, SENT, RECEIVED, CommState())
REQUEST_NULL: Request = Request._define_("REQUEST_NULL", None)


def _operations(requests: Requests) -> list[Operation]:
    if not hasattr(requests, "__getitem__"):  # an iterator would be used up here, and its requests never finished
        raise TypeError(f"expected a sequence of MPI.Request objects, not {type(requests).__name__}")
    try:
        return [operation for request in requests if (operation := request._operation_) is not None]
    except AttributeError:
        raise TypeError("expected a sequence of MPI.Request objects") from None


def _all_done(requests: Requests, statuses: Statuses) -> bool:
    _statuses_for(requests, statuses)
    pending = [operation for operation in _operations(requests) if not operation.done]
    if pending:
        waiting.poll(pending)
    return all(operation.done for operation in pending)


def _some_done(requests: Requests, call: str) -> list[int] | None:
    """Blocks if given the name of a `call`. None if no request is active."""
    operations = _operations(requests)
    if not operations:
        return None
    if call:
        waiting.wait_any(operations, call)
    else:
        waiting.poll(operations)
    return [index for index, each in enumerate(requests) if each._operation_ is not None and each._operation_.done]


def _first_done(requests: Requests, status: Status | None, call: str) -> tuple[int, Request | None]:
    check_status(status)
    indices = _some_done(requests, call)
    if indices is None:
        return c.UNDEFINED, REQUEST_NULL
    return (indices[0], requests[indices[0]]) if indices else (c.UNDEFINED, None)


def _conclude_any(requests: Requests, status: Status | None, call: str, load: bool) -> tuple[int, bool, Any]:
    index, request = _first_done(requests, status, call)
    return (index, False, None) if request is None else (index, True, request._finish_(status, load))


def _conclude_some(
    requests: Requests, statuses: Statuses, call: str, load: bool
) -> tuple[list[int] | None, list[Any] | None]:
    indices = _some_done(requests, call)
    if indices is None:
        return None, None
    return indices, _conclude_each([requests[index] for index in indices], statuses, load)


def _statuses_for(requests: Requests, statuses: Statuses) -> Sequence[Status | None]:
    """One for each request. The caller's list grows if it is too short."""
    if statuses is None:
        return [None] * len(requests)
    if len(statuses) < len(requests):
        statuses.extend(Status() for _ in range(len(requests) - len(statuses)))
    for status in statuses:
        if not isinstance(status, Status):
            raise TypeError(f"expected a list of MPI.Status objects, and found a {type(status).__name__}")
    return statuses[: len(requests)]


def _report_each(requests: Requests, statuses: Statuses) -> None:
    for request, status in zip(requests, _statuses_for(requests, statuses), strict=True):
        request._report_(status)


def _conclude_each(requests: Requests, statuses: Statuses, load: bool) -> list[Any]:
    """One request's failure does not keep the others from being finished."""
    values = []
    failures: list[Exception] = []
    for request in requests:
        request._prepare_(load)
    interrupts.attempt()
    for request, status in zip(requests, _statuses_for(requests, statuses), strict=True):
        code = c.SUCCESS
        try:
            values.append(request._conclude_(status, load))
        except Exception as failure:
            failures.append(failure)
            code = failure.Get_error_code() if isinstance(failure, MPIError) else c.ERR_OTHER
        if status is not None:
            status.error = code
    if failures and statuses is not None and isinstance(failures[0], MPIError):
        raise error(c.ERR_IN_STATUS, str(failures[0]))
    if failures:
        raise failures[0]
    return values
