"""Sends in every mode, of buffers and objects. A ready send is a standard one.

A send that a signal handler interrupts cannot be taken back: its receiver may have seen it, or be unable to answer. It
goes on from a copy, and is remembered, so that a program that repeats the call does not send the message twice.
"""

from collections import deque
from typing import Any

from tagwire._checks import usage
from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Operation
from tagwire._native import buffers, headers, states
from tagwire._native.buffers import Buffer
from tagwire._progress import calls, interrupts, waiting
from tagwire._progress.communicator import Communicator

LONG_COPY_BYTES = 64 << 10
"""A signal is likely enough to come during a copy of this size that the call looks for one before it takes effect."""
MOST_INTERRUPTED_SENDS = 1024


class Outbox:
    """The buffered sends under way. Each has a copy of its own, whatever buffer the program has `attached`."""

    def __init__(self) -> None:
        self.attached: Any = None
        self.sends: deque[Operation] = deque()

    def alias(self) -> "Outbox":
        """One that has the same sends, and a buffer of its own."""
        other = Outbox()
        other.sends = self.sends
        return other

    def add(self, send: Operation) -> None:
        while self.sends and self.sends[0].done:
            self.sends.popleft()
        self.sends.append(send)

    def pending(self) -> list[Operation]:
        return [send for send in list(self.sends) if not send.done]


PROCESS_OUTBOX = Outbox()


def pickled(codec: Codec, value: Any, snapshot: bool) -> Buffer:
    """With `snapshot`, later changes to the value do not reach the message."""
    payload = interrupts.attempt(codec.pack, value, False)
    data = buffers.buffer_of(payload, False)
    if snapshot and type(payload) is not bytes:
        data = data.copy(0, data.nbytes)
        interrupts.attempt(None, None, False)
    return data


def post(comm: Communicator, data: Buffer, dest: int, tag: int, mode: int) -> Operation:
    """Starts a send, and runs no signal handler. A buffered one is finished at once."""
    if dest == states.PROC_NULL:
        comm.refuse_if_revoked()
        return comm.finished
    operation = _repeated(comm, data, dest, tag, mode) if comm.interrupted_sends else None
    is_new = operation is None
    if operation is None:
        operation = comm.post_send(data, dest, tag, mode, 0, calls.label(data.signature))
    if mode & states.BUFFERED and not operation.done:
        outbox = PROCESS_OUTBOX if comm.outbox is None or comm.outbox.attached is None else comm.outbox
        outbox.add(operation)
        operation = comm.finished
    return _checked(comm, operation, data, dest, tag, mode, is_new) if usage.is_on else operation


def _checked(
    comm: Communicator, send: Operation, data: Buffer, dest: int, tag: int, mode: int, is_new: bool
) -> Operation:
    if comm.context & headers.PARTITIONED or send.failure:
        return send
    if send is comm.finished:
        send = _finished(comm, dest, tag, mode)
    is_buffered = mode & states.BUFFERED or (mode & states.BUFFERED_TO_SELF and dest == comm.rank and not send.sync)
    usage.sent(send, data, comm.sent_number if is_new else 0, not is_buffered)
    return send


def _finished(comm: Communicator, dest: int, tag: int, mode: int) -> Operation:
    """An operation of its own, for a send that needed none."""
    operation = comm.operation(states.SEND, comm.members[dest], tag, False)
    operation.done, operation.is_object = True, mode & states.PICKLED != 0
    return operation


def start(comm: Communicator, data: Buffer, dest: int, tag: int, mode: int) -> Operation:
    """For a non-blocking call that is this send alone."""
    operation = _start(comm, data, dest, tag, mode)
    if usage.is_on:
        hold(comm, operation, data, mode)
    return operation


def hold(comm: Communicator, send: Operation, data: Buffer, mode: int) -> None:
    """Under `--check`, for a send whose buffer the program must leave alone until it has waited."""
    if send is not comm.finished and not mode & states.PICKLED:
        usage.hold(send, data)


def _start(comm: Communicator, data: Buffer, dest: int, tag: int, mode: int) -> Operation:
    """A long copy comes first, so that a signal during it finds nothing sent."""
    is_buffered = mode & states.BUFFERED != 0 and not mode & states.PICKLED  # A pickle is a copy already.
    if data.nbytes >= LONG_COPY_BYTES and (is_buffered or (data.strided and dest == comm.rank)):
        data = data.copy(0, data.nbytes)
        interrupts.attempt(None, None, False)
    return post(comm, data, dest, tag, mode)


def send(comm: Communicator, data: Buffer, dest: int, tag: int, mode: int, call: str) -> None:
    """Blocks. `call` is the name that diagnosis and traces show."""
    operation = _start(comm, data, dest, tag, mode)
    if operation is comm.finished:
        calls.leave_at_once(call)
        return
    try:
        complete(comm, operation, call)
    except BaseException:
        if not operation.failure:
            carry_on(comm, operation, data, dest, tag, mode)
        raise
    if operation.usage is not None:
        usage.choose(False)
        usage.ended(operation)


def complete(comm: Communicator, operation: Operation, call: str) -> None:
    """Waits for an operation that cannot be undone, and raises its error."""
    if operation.done:
        calls.leave_at_once(call)
    else:
        waiting.wait_one(operation, call, None)
        if not operation.failure:
            interrupts.attempt()
    if operation.failure:
        raise operation.error  # type: ignore[misc]


def carry_on(comm: Communicator, operation: Operation, data: Buffer, dest: int, tag: int, mode: int) -> None:
    """For a send whose call was interrupted."""
    if dest == states.PROC_NULL:
        return
    if operation is comm.finished:
        operation = _finished(comm, dest, tag, mode)
    interrupts.hold()
    try:
        if operation.buffer is not None:
            comm.loop.relocate([operation.buffer])
        if operation.result is None:
            operation.result = data.digest()
        comm.interrupted_sends[dest, tag] = operation
        if len(comm.interrupted_sends) > MOST_INTERRUPTED_SENDS:
            del comm.interrupted_sends[next(iter(comm.interrupted_sends))]
    finally:
        interrupts.release()


def _repeated(comm: Communicator, data: Buffer, dest: int, tag: int, mode: int) -> Operation | None:
    """The interrupted send that this one repeats, if any."""
    earlier = comm.interrupted_sends.pop((dest, tag), None)
    if earlier is None or earlier.sync != bool(mode & states.SYNCHRONOUS):
        return None
    if earlier.is_object != bool(mode & states.PICKLED):
        return None
    interrupts.hold()
    try:
        return earlier if earlier.result == data.digest() else None
    finally:
        interrupts.release()
