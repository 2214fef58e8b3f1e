"""Request and Prequest: calls that finish later."""

from collections.abc import Generator, Sequence
from typing import Any, Self

from tagwire import _constants as c
from tagwire._collectives.execution import Execution
from tagwire._datatypes import arguments
from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Operation
from tagwire._errors import error
from tagwire._native import handles, states
from tagwire._native.handles import StatusFields
from tagwire._ops import requests as ops
from tagwire._ops.partitioned import PartitionedReceive, PartitionedSend
from tagwire._ops.requests import RequestState
from tagwire._progress import calls
from tagwire._progress.waiting import until_done
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._handles import Handle
from tagwire.mpi._status import Status

__all__ = ["REQUEST_NULL", "Prequest", "Request"]

Requests = Sequence["Request"]
Statuses = list[Status] | None


class Request(Handle[RequestState], kind="Request", invalid=c.ERR_REQUEST):
    """A call that finishes later. Null and inactive requests in a list are passed over. `await` does a `wait`."""

    def Wait(self, status: Status | None = None) -> bool:
        """Waits until the request has completed, and describes it in `status`."""
        return _one(self, status, "Wait", False)[0]

    def wait(self, status: Status | None = None) -> Any:
        """Like `Wait`, and returns the received object, if the request is for one."""
        return _one(self, status, "wait", True)[1]

    def Test(self, status: Status | None = None) -> bool:
        """Whether the request has completed. If so, it finishes it as `Wait` would."""
        return _one(self, status, None, False)[0]

    def test(self, status: Status | None = None) -> tuple[bool, Any]:
        """Returns whether the request has completed, and if so its object."""
        return _one(self, status, None, True)

    def Get_status(self, status: Status | None = None) -> bool:
        """Like `Test`, but leaves the request to be waited for."""
        fields = handles.status_of(status)
        done = ops.is_done(self, None)
        if done:
            ops.report(self, fields)
        return done

    get_status = Get_status

    __hash__ = object.__hash__  # asyncio.gather needs one, and a request's state changes when it is finished.

    def __await__(self) -> Generator[Any, None, Any]:
        operation = ops.operation_of(self)
        if operation is not None:
            yield from until_done(operation)
        return self.wait()

    @classmethod
    def Waitall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Waits until all the requests have completed."""
        return _all(requests, statuses, "Waitall", False)[0]

    @classmethod
    def waitall(cls, requests: Requests, statuses: Statuses = None) -> list[Any]:
        """Waits until all the requests have completed, and returns their objects."""
        return _all(requests, statuses, "waitall", True)[1] or []

    @classmethod
    def Testall(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Whether all the requests have completed. If so, it finishes them as `Waitall` would."""
        return _all(requests, statuses, None, False)[0]

    @classmethod
    def testall(cls, requests: Requests, statuses: Statuses = None) -> tuple[bool, list[Any] | None]:
        """Returns whether all the requests have completed, and if so their objects."""
        return _all(requests, statuses, None, True)

    @classmethod
    def Get_status_all(cls, requests: Requests, statuses: Statuses = None) -> bool:
        """Like `Testall`, but leaves the requests active."""
        listed = _listed(requests)
        done = ops.all_done(listed, None)
        if done:
            _report_each(listed, statuses)
        return done

    @classmethod
    def Waitany(cls, requests: Requests, status: Status | None = None) -> int:
        """Waits for one of the requests, and returns its index, or UNDEFINED if none is active."""
        return _any(requests, status, "Waitany", False)[0]

    @classmethod
    def waitany(cls, requests: Requests, status: Status | None = None) -> tuple[int, Any]:
        """Waits for one of the requests, and returns its index and its object."""
        index, _, value = _any(requests, status, "waitany", True)
        return index, value

    @classmethod
    def Testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        """Returns the index of a request that has completed, and whether there was one."""
        return _any(requests, status, None, False)[:2]

    @classmethod
    def testany(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool, Any]:
        """Like `Testany`, and also returns that request's object."""
        return _any(requests, status, None, True)

    @classmethod
    def Get_status_any(cls, requests: Requests, status: Status | None = None) -> tuple[int, bool]:
        """Like `Testany`, but leaves the request active."""
        listed, fields = _listed(requests), handles.status_of(status)
        index = ops.first_done(listed, None)
        if index == -1:
            return states.UNDEFINED, False
        ops.report(REQUEST_NULL if index < 0 else listed[index], fields)
        return index, True

    @classmethod
    def Waitsome(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Waits for at least one of the requests. Returns the finished ones' indices, or None if none is active."""
        return _some(requests, statuses, "Waitsome", False)[0]

    @classmethod
    def waitsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[list[int] | None, list[Any] | None]:
        """Like `Waitsome`, and also returns their objects."""
        return _some(requests, statuses, "waitsome", True)

    @classmethod
    def Testsome(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Returns the indices of the requests that have completed, or None if none is active."""
        return _some(requests, statuses, None, False)[0]

    @classmethod
    def testsome(cls, requests: Requests, statuses: Statuses = None) -> tuple[list[int] | None, list[Any] | None]:
        """Like `Testsome`, and also returns their objects."""
        return _some(requests, statuses, None, True)

    @classmethod
    def Get_status_some(cls, requests: Requests, statuses: Statuses = None) -> list[int] | None:
        """Like `Testsome`, but leaves the requests active."""
        listed = _listed(requests)
        indices = ops.some_done(listed, None)
        _report_each([listed[index] for index in indices or []], statuses)
        return indices

    get_status_all, get_status_any, get_status_some = Get_status_all, Get_status_any, Get_status_some

    def Cancel(self) -> None:
        """Asks to cancel it. It must still be waited for, and its status then says whether that was in time."""
        ops.cancel(self._live_())

    cancel = Cancel

    def Free(self) -> None:
        """Gives up the handle. The operation carries on."""
        self._live_()
        ops.free(self)

    @classmethod
    def fromint(cls, arg: int, /) -> Self:
        """Returns the request that `toint` gave this number for."""
        return cls.__new__(cls, super().fromint(arg))


class Prequest(Request):
    """A persistent request. It is inactive until started, and again once waited for."""

    def _share_(self, other: Self) -> None:
        if other._state_ is not None and not other._state_.is_persistent:
            raise TypeError("expected a persistent request")
        super()._share_(other)

    def Start(self) -> None:
        """Starts the operation once more."""
        ops.start_all([self], "Start")

    @classmethod
    def Startall(cls, requests: Sequence["Prequest"]) -> None:
        """Starts each of these requests."""
        ops.start_all(_listed(requests), "Startall")

    def Pready(self, partition: int) -> None:
        """Says that a partition of a started `Psend_init` has been filled, which sends it."""
        _partitioned(self, PartitionedSend).ready(arguments.small(partition))

    def Pready_range(self, partition_low: int, partition_high: int) -> None:
        """Like `Pready`, for the partitions from the first to the second of these, both included."""
        send = _partitioned(self, PartitionedSend)
        for partition in range(arguments.integer(partition_low), arguments.integer(partition_high) + 1):
            send.ready(arguments.small(partition))

    def Pready_list(self, partitions: Sequence[int]) -> None:
        """Like `Pready`, for each of these partitions."""
        send = _partitioned(self, PartitionedSend)
        for partition in arguments.integers(partitions):
            send.ready(arguments.small(partition))

    def Parrived(self, partition: int) -> bool:
        """Whether a partition of a `Precv_init` has arrived, and can be read."""
        return bool(_partitioned(self, PartitionedReceive).has_arrived(arguments.small(partition)))


REQUEST_NULL: Request = Request._define_("REQUEST_NULL", None)


def handle_for(state: RequestState, call: str) -> Request:
    """For a request that `call` has started."""
    if calls.are_recorded:
        ops.note_start(state)
        calls.leave_at_once(call)
    return handles.allocate(Request, state)


def started(
    comm: CommState, operation: Operation, receive: Operation | None, codec: Codec | None, call: str
) -> Request:
    return handle_for(ops.create(comm.core, comm, operation, receive, codec), call)


def persistent(state: RequestState) -> Prequest:
    return handles.allocate(Prequest, state)


def of_collective(comm: CommState, execution: Execution, call: str) -> Request:
    calls.enter(call)
    return started(comm, comm.start(execution), None, None, call)


def persistent_collective(comm: CommState, execution: Execution) -> Prequest:
    return persistent(ops.persistent_collective(comm.core, comm, execution))


# These four block if they are given the name of a `call`. Only one that `loads` has objects to return.


def _one(request: Request, status: object, call: str | None, loads: bool) -> tuple[bool, Any]:
    fields = handles.status_of(status)
    return (True, ops.finish(request, fields, loads)) if ops.is_done(request, call) else (False, None)


def _any(requests: Requests, status: object, call: str | None, loads: bool) -> tuple[int, bool, Any]:
    listed, fields = _listed(requests), handles.status_of(status)
    index = ops.first_done(listed, call)
    if index == -1:
        return states.UNDEFINED, False, None
    return index, True, ops.finish(REQUEST_NULL if index < 0 else listed[index], fields, loads)


def _all(requests: Requests, statuses: Statuses, call: str | None, loads: bool) -> tuple[bool, list[Any] | None]:
    listed = _listed(requests)
    checked = _statuses(statuses, len(listed))
    return (True, ops.finish_each(listed, checked, loads)) if ops.all_done(listed, call) else (False, None)


def _some(
    requests: Requests, statuses: Statuses, call: str | None, loads: bool
) -> tuple[list[int] | None, list[Any] | None]:
    listed = _listed(requests)
    indices = ops.some_done(listed, call)
    if indices is None:
        return None, None
    return indices, ops.finish_each([listed[index] for index in indices], _statuses(statuses, len(indices)), loads)


def _report_each(requests: list[Any], statuses: Statuses) -> None:
    checked = _statuses(statuses, len(requests)) or []
    for index in range(len(requests)):
        ops.report(requests[index], checked[index] if index < len(checked) else None)


def _listed(requests: Any) -> list[Any]:
    if type(requests) is list:
        return requests
    if not hasattr(requests, "__getitem__"):  # an iterator would be used up here, and its requests never finished
        raise TypeError(f"expected a sequence of MPI.Request objects, not {type(requests).__name__}")
    return list(requests)


def _statuses(statuses: Any, count: int) -> list[StatusFields] | None:
    """A list that is too short grows, and any other sequence has only the first requests described."""
    if statuses is None:
        return None
    if isinstance(statuses, list) and len(statuses) < count:
        statuses.extend([Status() for _ in range(count - len(statuses))])
    checked = [statuses[index] for index in range(min(count, len(statuses)))]
    for status in checked:
        if not isinstance(status, StatusFields):
            raise TypeError(f"expected a list of MPI.Status objects, and found a {type(status).__name__}")
    return checked


def _partitioned(request: Prequest, kind: type[Any]) -> Any:
    state = ops.state_of(request)
    if not isinstance(state, kind):
        maker = "Psend_init" if kind is PartitionedSend else "Precv_init"
        raise error(c.ERR_REQUEST, f"this call needs a request from {maker}")
    return state
