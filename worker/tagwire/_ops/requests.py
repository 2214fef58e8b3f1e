"""MPI's requests: starting, waiting for, testing and finishing them.

A `request` here is the handle that the program holds, and its state is a RequestState. Calls come in two steps. The
first finds what is done, and blocks if it is given the name of a `call`. The second reports on that and retires it.
Whatever can be interrupted comes before any request is retired, so an interrupted call leaves them all active.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any

from tagwire import _constants as c
from tagwire._checks import mistakes, usage
from tagwire._collectives.execution import Execution
from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Operation
from tagwire._errors import MPIError, error, reraise
from tagwire._native import handles, headers, states
from tagwire._native.buffers import Buffer
from tagwire._native.handles import StatusFields
from tagwire._ops import receives, sends
from tagwire._progress import calls, interrupts, waiting
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Error


class RequestState:
    """What the handles of one request share. The fields start at zero or None."""

    comm: Communicator
    owner: Any
    """Its `translate` and `error` run the communicator's error handler, and return the exception to raise."""
    operation: Operation | None
    """None unless the request is active."""
    receive: Operation | None
    """The operation that the status describes, if any."""
    codec: Codec | None
    """Of a receive of an object."""
    is_persistent: bool
    has_effects: bool
    """Whether a subclass does anything in `settle`, `describe` or `dispose`, whoever asks."""
    send: Operation | None
    """The other half of an exchange."""
    must_be_completed: bool
    opened_at: int
    since: int
    """For the record of calls, while it is active."""

    def start(self) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        """Puts results where the program expects them. May be called more than once."""

    def describe(self, status: StatusFields | None) -> None:
        operation = self.operation if self.receive is None else self.receive
        if self.receive is not None and receives.has_message(self.receive):
            receives.describe(self.comm, self.receive, status)
        elif status is not None:
            handles.fill(status, states.ANY_SOURCE, states.ANY_TAG, 0, operation is not None and operation.cancelled)

    def value(self) -> Any:
        """What the lower-case `wait` returns."""
        return None if self.codec is None or self.receive is None else receives.value_of(self.receive)

    def cancel(self) -> None:
        operation = self.operation if self.receive is None else self.receive
        if operation is not None:
            waiting.cancel(operation)

    def dispose(self) -> None:
        """Called once, last of all."""


class PersistentSend(RequestState):
    data: Buffer
    dest: int
    tag: int
    mode: int

    def start(self) -> None:
        self.operation = sends.post(self.comm, self.data, self.dest, self.tag, self.mode)
        if usage.is_on:
            sends.hold(self.comm, self.operation, self.data, self.mode)


class PersistentReceive(RequestState):
    room: Buffer
    source: int
    tag: int

    def start(self) -> None:
        self.operation = receives.post(self.comm, self.room, self.source, self.tag, headers.EVERY_BIT, False)
        self.receive = self.operation


class PersistentCollective(RequestState):
    original: Execution
    """It never runs. One that fails has its buffers relocated, and they are no longer the program's after that."""
    execution: Execution
    latest: Operation | None

    def start(self) -> None:
        if self.latest is None or self.latest.failure:
            self.execution = self.original.replica()
        self.latest = None  # In case this raises.
        self.operation = self.latest = self.comm.start(self.execution)


def persistent_collective(comm: Communicator, owner: Any, execution: Execution) -> RequestState:
    state = PersistentCollective.__new__(PersistentCollective)
    state.comm, state.owner, state.is_persistent, state.original = comm, owner, True, execution
    return state


def create(
    comm: Communicator, owner: Any, operation: Operation, receive: Operation | None, codec: Codec | None
) -> RequestState:
    state = RequestState.__new__(RequestState)
    state.comm, state.owner, state.operation, state.receive, state.codec = comm, owner, operation, receive, codec
    return state


def persistent_send(comm: Communicator, owner: Any, data: Buffer, dest: int, tag: int, mode: int) -> RequestState:
    state = PersistentSend.__new__(PersistentSend)
    state.comm, state.owner, state.is_persistent = comm, owner, True
    state.data, state.dest, state.tag, state.mode = data, dest, tag, mode
    return state


def persistent_receive(comm: Communicator, owner: Any, room: Buffer, source: int, tag: int) -> RequestState:
    state = PersistentReceive.__new__(PersistentReceive)
    state.comm, state.owner, state.is_persistent = comm, owner, True
    state.room, state.source, state.tag = room, source, tag
    return state


def start_exchange(
    comm: Communicator, owner: Any, data: Buffer, dest: int, sendtag: int, room: Buffer, source: int, recvtag: int
) -> RequestState:
    """A send and a receive as one request, whose status is the receive's."""
    send = sends.post(comm, data, dest, sendtag, states.STANDARD)
    receive = receives.post(comm, room, source, recvtag, headers.EVERY_BIT, False)
    both = receive if send is comm.finished else comm.start(together([send, receive]))
    state = create(comm, owner, both, receive, None)
    if usage.is_on:
        state.send = send
        sends.hold(comm, send, data, states.STANDARD)
        usage.exchanged(data, room)
    return state


def note_start(state: RequestState) -> None:
    # One for PROC_NULL has nothing to complete.
    state.must_be_completed = (
        state.operation is not state.comm.no_process and state.operation is not state.comm.finished
    )
    state.opened_at, state.since = calls.open_request(state.must_be_completed), calls.began


def _note_end(state: RequestState, has_ended: bool) -> None:
    """The program has learned that the request has ended, or else has given it up."""
    if state.opened_at:
        opened_at, state.opened_at = state.opened_at, 0
        calls.close_request(opened_at, state.since, state.must_be_completed)
    if usage.is_on:
        for each in (state.send, state.receive, state.operation):
            if each is not None and has_ended:
                usage.ended(each)
            elif each is not None:
                usage.given_up(each)
    operation, receive = state.operation, state.receive
    if not has_ended or operation is None or (operation.failure and not usage.is_on):
        return
    if receive is not None and receive.has_odd_type:
        mistakes.compare_types(receive)
    elif operation.kind == states.TASK and operation.scope.odd_parts:
        mistakes.compare_parts(operation.scope, operation.tag, operation.site)


def cancel(state: RequestState) -> None:
    """MPI asks for a wait as well, but programs that cancel their last receive seldom make one."""
    if state.operation is not None:
        state.cancel()
        _note_end(state, False)


def together(operations: list[Operation]) -> Generator[Sequence[Operation], None, None]:
    yield operations


def start_all(requests: list[Any], call: str) -> None:
    calls.enter(call)
    for request in requests:
        state = state_of(request)
        if state is None or not state.is_persistent:
            raise error(c.ERR_REQUEST, "only a persistent request can be started, and not once it has been freed")
    interrupts.hold()
    try:
        for request in requests:
            state = state_of(request)
            if state is None:
                continue
            if state.operation is not None:
                raise state.owner.error(c.ERR_REQUEST, "this persistent request is active: wait for it before a Start")
            try:
                state.start()
            except Error as cause:
                reraise(state.owner.translate(cause), cause)
            if calls.are_recorded:
                note_start(state)
    finally:
        interrupts.release()
    calls.leave_at_once(call)


def state_of(request: object) -> RequestState | None:
    state = handles.state_of(request)
    if state is None or isinstance(state, RequestState):
        return state
    raise TypeError(f"expected an MPI.Request, not {type(request).__name__}")


def operation_of(request: object) -> Operation | None:
    state = state_of(request)
    return None if state is None else state.operation


def is_done(request: object, call: str | None) -> bool:
    """A null or inactive request is."""
    calls.enter("Test" if call is None else call)
    usage.choose(call is None)
    operation = operation_of(request)
    if operation is None or operation.done:
        waiting.found_done(call)
        return True
    if call is not None:
        return waiting.wait_one(operation, call, None)
    waiting.poll(operation, None, False)
    return operation.done


def all_done(requests: list[Any], call: str | None) -> bool:
    calls.enter("Testall" if call is None else call)
    usage.choose(call is None)
    unfinished = _unfinished(requests)
    if not unfinished:
        waiting.found_done(call)
        return True
    if call is not None:
        return waiting.wait_all(unfinished, call)
    return waiting.poll(unfinished[0], unfinished, False) and not _unfinished(requests)


def first_done(requests: list[Any], call: str | None) -> int:
    """Its index. -1 if none is done, and UNDEFINED if none is active."""
    calls.enter("Testany" if call is None else call)
    usage.choose(True)
    index = _scan(requests)
    if index != -1:
        waiting.found_done(call)
    elif call is None and waiting.poll(None, _unfinished(requests) if waiting.remembers_polls() else None, True):
        return _scan(requests)
    while index == -1 and call is not None:
        waiting.wait_any(_unfinished(requests), call, None)
        index = _scan(requests)
    return index


def some_done(requests: list[Any], call: str | None) -> list[int] | None:
    """Their indexes, or None if none is active."""
    first = first_done(requests, call)
    if first < 0:
        return None if first == states.UNDEFINED else []
    found = []
    for index in range(first, len(requests)):
        operation = operation_of(requests[index])
        if operation is not None and operation.done:
            found.append(index)
    return found


def _scan(requests: list[Any]) -> int:
    found = states.UNDEFINED
    for index in range(len(requests)):
        operation = operation_of(requests[index])
        if operation is not None:
            if operation.done:
                return index
            found = -1
    return found


def _unfinished(requests: list[Any]) -> list[Operation]:
    found = []
    for request in requests:
        operation = operation_of(request)
        if operation is not None and not operation.done:
            found.append(operation)
    return found


def report(request: object, status: StatusFields | None) -> None:
    """For a request that is done, null or inactive. It stays as it is."""
    state = state_of(request)
    if state is not None and state.operation is not None:
        state.settle()
        state.describe(status)
        _note_end(state, True)
    elif status is not None:
        handles.fill(status, states.ANY_SOURCE, states.ANY_TAG, 0, False)
        status.error = c.SUCCESS


def finish(request: object, status: StatusFields | None, loads: bool) -> Any:
    """Reports, retires the request, and raises its error. If it `loads`, returns the object that was received."""
    _prepare(state_of(request), loads)
    interrupts.attempt()
    interrupts.hold()
    try:
        return _conclude(request, status, loads)
    finally:
        interrupts.release()


def finish_each(requests: list[Any], statuses: list[StatusFields] | None, loads: bool) -> list[Any] | None:
    """One request's failure does not keep the others from being finished. There may be fewer statuses than requests."""
    values: list[Any] | None = [] if loads else None
    first_failure = None
    if loads:
        for request in requests:
            _prepare(state_of(request), loads)
    interrupts.attempt()
    interrupts.hold()
    try:
        for index, request in enumerate(requests):
            status = statuses[index] if statuses is not None and index < len(statuses) else None
            try:
                value = _conclude(request, status, loads)
            except Exception as failure:
                first_failure = failure if first_failure is None else first_failure
                if status is not None:
                    status.error = failure.Get_error_code() if isinstance(failure, MPIError) else c.ERR_OTHER
                continue
            if values is not None:
                values.append(value)
            if status is not None:
                status.error = 0
        if statuses is not None and isinstance(first_failure, MPIError):
            raise error(c.ERR_IN_STATUS, str(first_failure))
        if first_failure is not None:
            raise first_failure
        return values
    finally:
        interrupts.release()


def _prepare(state: RequestState | None, loads: bool) -> None:
    """The slow part of concluding, in which a signal handler may raise."""
    if not loads or state is None or state.codec is None or state.receive is None:
        return
    if receives.has_message(state.receive):
        state.settle()
        receives.load(state.receive, state.codec)


def _conclude(request: object, status: StatusFields | None, loads: bool) -> Any:
    state = state_of(request)
    if state is None or state.operation is None:
        report(request, status)
        if state is not None:  # Another handle has finished it.
            _retire(request, state)
        return None
    operation, receive = state.operation, state.receive
    if not operation.done:  # Another thread has changed the list, or started the request again.
        waiting.finish_regardless(operation, "Wait")
    if operation.failure == states.PEER_FAILED and operation is receive and receive.peer < 0:
        # In ULFM, a death interrupts the wait for a wildcard receive, and leaves the receive posted.
        room = None if receive.allocates else receive.buffer
        state.receive = receives.post(state.comm, room, states.ANY_SOURCE, receive.tag, receive.mask, False)
        state.operation = state.receive
        raise state.owner.error(c.ERR_PROC_FAILED_PENDING, str(receive.error))
    if receive is not None:
        receives.check_fits(receive, status)
    try:
        if status is not None or state.has_effects:
            report(request, status)
        elif state.opened_at or (operation.kind == states.TASK if receive is None else receive.has_odd_type):
            _note_end(state, True)
        if operation.failure:
            raise state.owner.translate(operation.error)
        return state.value() if loads else None
    finally:
        state.operation = state.receive = state.send = None
        _retire(request, state)
        if state.has_effects:
            state.dispose()


def _retire(request: Any, state: RequestState) -> None:
    if not state.is_persistent:
        handles.release(request)


def free(request: Any) -> None:
    """Gives up the handle. The operation carries on, and has its effects when it is done."""
    state = state_of(request)
    handles.release(request)
    if state is not None:
        _note_end(state, False)
    if state is not None and state.operation is not None and state.has_effects:
        waiting.watch(state.operation, lambda: _settle_and_dispose(state))


def _settle_and_dispose(state: Any) -> None:
    state.settle()
    state.dispose()
