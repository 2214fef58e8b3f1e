"""Receives, probes and exchanges.

A receive fills its `room`. Without one, the engine allocates, and a codec makes the object of the message: MPI's
unpickles whatever comes, and None gives the bytes of a buffer message. A blocking call that is interrupted, times out
or cannot report what it found leaves things as if it had never been made, by putting the message back if it must.
"""

import pickle
from typing import Any

from tagwire._checks import mistakes, usage
from tagwire._datatypes import pickles
from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Message, Operation
from tagwire._native import contents, handles, headers, sites, states
from tagwire._native.buffers import Buffer
from tagwire._native.handles import StatusFields
from tagwire._ops import sends
from tagwire._progress import calls, interrupts, waiting
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Timeout

DEFAULT = Codec()


def post(comm: Communicator, room: Buffer | None, source: int, tag: int, mask: int, blocks: bool) -> Operation:
    """Starts a receive, and runs no signal handler."""
    if source == states.PROC_NULL:
        comm.refuse_if_revoked()
        return comm.no_process
    receive = comm.wanted(states.RECEIVE, source, tag, mask, False)
    _give_room(receive, room, blocks)
    comm.post(receive, blocks)
    return receive


def _give_room(receive: Operation, room: Buffer | None, blocks: bool) -> int:
    receive.buffer, receive.allocates = room, room is None
    receive.label = 0 if room is None else room.signature
    if receive.label and not blocks and not receive.site:  # A warning is to name this line, and not that of the wait.
        receive.site = sites.here()
    if usage.is_on and not receive.context & headers.PARTITIONED:
        usage.posted(receive, room, receive.peer < 0, not blocks)
    return 0


def start(comm: Communicator, room: Buffer | None, source: int, tag: int, mask: int) -> Operation:
    """For a call that is this receive alone. If a signal comes while it copies a message, it puts that back."""
    receive = post(comm, room, source, tag, mask, False)
    if receive.done and receive.nbytes >= sends.LONG_COPY_BYTES and not receive.failure:
        try:
            interrupts.attempt()
        except BaseException:
            _put_back(comm, receive, room)
            raise
    return receive


def post_claimed(comm: Communicator, probe: Operation, room: Buffer | None, blocks: bool) -> Operation:
    if probe is comm.no_process:
        return probe
    receive = comm.operation(states.RECEIVE, probe.peer, probe.tag, False)
    receive.site = calls.site
    _give_room(receive, room, blocks)
    now = comm.loop.begin_call()
    try:
        message = probe.result if isinstance(probe.result, Message) else None
        is_here = message is not None and (message.queued or message in comm.loop.engine.receiver.claimed)
        if message is None or not (is_here or comm.is_revoked()):
            raise ValueError("this message was not claimed, or has been received already")
        receive.claim, probe.result = probe, None
        comm.loop.engine.receive_claimed(message, receive)
    finally:
        comm.loop.end_call(now)
    return receive


def probe(
    comm: Communicator,
    source: int,
    tag: int,
    mask: int,
    claims: bool,
    status: StatusFields | None,
    call: str | None,
    timeout: float | None,
) -> Operation | None:
    """Blocks if it is given the name of a `call`. Otherwise None says that no message fits."""
    if source == states.PROC_NULL:
        found = post(comm, None, source, tag, mask, False)
    else:
        found = comm.wanted(states.CLAIM if claims else states.PROBE, source, tag, mask, False)
    if call is not None and not found.done:
        comm.post(found, True)
        wait(comm, found, None, call, timeout)
    elif not found.done:
        busy = comm.loop.run_callbacks()
        now = comm.loop.begin_call()
        try:
            busy |= comm.loop.progress(None, now)
            comm.loop.engine.try_receive(found, now)
        finally:
            comm.loop.end_call(now)
        if found.failure:
            raise found.error  # type: ignore[misc]
        if not found.done:
            waiting.polled_in_vain(busy, "iprobe", found, None, False)
            return None
        comm.loop.polls.found()
    if usage.is_on:
        usage.probed(call is None or source == states.ANY_SOURCE or timeout is not None)
    if status is not None and found.tag > states.LARGEST_TAG:
        _put_back(comm, found, None)
    describe(comm, found, status)
    return found


def finish(
    comm: Communicator,
    receive: Operation,
    room: Buffer | None,
    codec: Codec | None,
    status: StatusFields | None,
    call: str,
    timeout: float | None,
    after: Operation | None,
) -> None:
    """The rest of a blocking receive, once it is posted. `value_of` then has its object."""
    try:
        wait(comm, receive, room, call, timeout, after)
    except BaseException:
        if receive.failure == states.TRUNCATED:
            describe(comm, receive, status)
            if usage.is_on:
                mistakes.compare_types(receive)
        raise
    try:
        check_fits(receive, status)
        if room is None:
            load(receive, codec)
        interrupts.attempt()
    except BaseException:
        _put_back(comm, receive, room)
        raise
    describe(comm, receive, status)
    if usage.is_on:
        usage.choose(timeout is not None)
        usage.ended(receive)
    if receive.has_odd_type:
        mistakes.compare_types(receive)


def exchange(
    comm: Communicator,
    data: Buffer,
    dest: int,
    sendtag: int,
    room: Buffer | None,
    source: int,
    recvtag: int,
    codec: Codec | None,
    status: StatusFields | None,
    call: str,
) -> Operation:
    """Sends an object if it receives one. Returns the receive."""
    mode = states.PICKLED if room is None else states.STANDARD
    send = sends.post(comm, data, dest, sendtag, mode)
    before = interrupts.count()
    try:
        receive = post(comm, room, source, recvtag, headers.EVERY_BIT, True)
        finish(comm, receive, room, codec, status, call, None, send if send.failure or not send.done else None)
    except BaseException:
        if interrupts.count() != before or not send.done:
            sends.carry_on(comm, send, data, dest, sendtag, mode)
        raise
    if send.usage is not None:
        usage.ended(send)
        usage.exchanged(data, room)
    return receive


def replace(
    comm: Communicator,
    data: Buffer,
    dest: int,
    sendtag: int,
    room: Buffer,
    source: int,
    recvtag: int,
    status: StatusFields | None,
    call: str,
) -> None:
    """An exchange whose `room` is the memory of `data`."""
    copy, before = data.copy(0, data.nbytes), interrupts.count()
    try:
        exchange(comm, copy, dest, sendtag, room, source, recvtag, None, status, call)
    except BaseException:
        if interrupts.count() != before:  # The message that replaced it has been put back, so the call can be repeated.
            room.copy_from(0, copy, 0, copy.nbytes)
        raise


def wait(
    comm: Communicator,
    receive: Operation,
    room: Buffer | None,
    call: str,
    timeout: float | None = None,
    after: Operation | None = None,
) -> None:
    """Waits for a receive or probe, and raises its error. `after` is a send that must succeed first."""
    if receive.done and not receive.failure and after is None:
        calls.leave_at_once(call)
        return
    interrupts.hold()
    try:
        try:
            _block(comm, receive, call, timeout, after)
        except BaseException as error:
            if _withdraw(comm, receive, room, call) or (after is not None and after.failure):
                raise
            interrupts.raise_after_return(error)
        if receive.cancelled:
            raise Timeout(f"rank {comm.rank}: {call} found no {_describe_wanted(comm, receive)} in {timeout} s")
        if receive.failure:
            raise receive.error  # type: ignore[misc]
    finally:
        interrupts.release()


def _block(comm: Communicator, receive: Operation, call: str, timeout: float | None, after: Operation | None) -> None:
    if after is not None:
        began = calls.began
        try:
            waiting.wait_in_step([after], call)
            if after.failure:
                raise after.error  # type: ignore[misc]
            waiting.wait_in_step([receive], call)
        finally:
            calls.leave(call, began)
    elif not receive.done:
        waiting.check_timeout(timeout)
        if not waiting.wait_one(receive, call, timeout):
            if waiting.cancel(receive):
                return
            waiting.wait_one(receive, call, None)  # It has matched, and the timeout covers only that.
        if receive.kind != states.RECEIVE and not receive.failure:  # A receive has more to do first.
            interrupts.attempt()


def _withdraw(comm: Communicator, receive: Operation, room: Buffer | None, call: str) -> bool:
    """False if it has failed, which cannot be undone."""
    if waiting.cancel(receive):
        return True
    waiting.finish_regardless(receive, call)
    if not receive.failure:
        _put_back(comm, receive, room)
    return not receive.failure


def _put_back(comm: Communicator, receive: Operation, room: Buffer | None) -> None:
    """Undoes a claim or a receive that has succeeded."""
    if receive.kind == states.PROBE or receive is comm.no_process:
        return
    claim, data = receive.claim, receive.buffer if room is None else room
    if receive.kind == states.RECEIVE and not receive.is_object:
        receive.result = None
    now = comm.loop.begin_call()
    try:
        message = comm.loop.engine.receiver.put_back(receive, data, claim is not None and claim.keeps_claim, now)
        if claim is not None:
            claim.result = message
    finally:
        comm.loop.end_call(now)


def _describe_wanted(comm: Communicator, receive: Operation) -> str:
    source = "any rank" if receive.peer < 0 else f"rank {comm.source_of(receive)}"
    if not receive.mask:
        return f"message from {source}"
    masked = "" if receive.mask == headers.EVERY_BIT else f" under mask {hex(receive.mask)}"
    return f"message from {source} with tag {receive.tag}{masked}"


def has_message(receive: Operation) -> bool:
    return receive.done and not receive.cancelled and receive.failure in (states.SUCCEEDED, states.TRUNCATED)


def check_fits(receive: Operation, status: StatusFields | None) -> int:
    if status is not None and receive.tag > states.LARGEST_TAG:
        raise OverflowError(
            f"the message's tag, {receive.tag}, is over the {states.LARGEST_TAG} that a Status holds; the message is "
            "still there, so receive it without a status, or through tagwire.world()"
        )
    return 0


def describe(comm: Communicator, receive: Operation, status: StatusFields | None) -> int:
    if status is not None:
        check_fits(receive, status)
        handles.fill(status, comm.source_of(receive), receive.tag, receive.nbytes, False)
    return 0


def load(receive: Operation, codec: Codec | None) -> None:
    """Keeps the object as the receive's result, or else the error of its pickle, which would block every later receive.

    Raises only what a signal handler does. To MPI's codec, an empty message is None.
    """
    data, before = receive.buffer, interrupts.count()
    if receive.result is not None or data is None or (codec is not None and not receive.nbytes):
        return
    loader = codec.unpack if codec is not None else DEFAULT.unpack if receive.is_object else bytes
    try:
        receive.result = interrupts.load(loader, data, not pickles.has_arrays(data)), None
    except Exception as error:
        if interrupts.count() != before:
            raise
        receive.result = None, error if receive.is_object else _unless_no_pickle(receive, data, error)


def _unless_no_pickle(receive: Operation, data: Buffer, error: Exception) -> Exception:
    """A program may send a pickle of its own as bytes, and what is wrong with that is for `error` to say."""
    element = receive.found_label & contents.ELEMENT
    if not element and bytes(data.copy(0, 1)) == pickle.PROTO:
        return error
    return pickle.UnpicklingError(
        f"{receive.scope.own_name()}: the message from {receive.scope.name_of(receive.peer)} (tag {receive.tag}) "
        f"is a buffer of {contents.name_of(element)}, and no pickled object. The upper-case Send goes with Recv, "
        "and the lower-case send with recv"
    )


def value_of(receive: Operation) -> Any:
    result: Any = receive.result
    value, error = (None, None) if result is None else result
    if error is not None:
        raise error
    return value


def decide(comm: Communicator, flag: int, call: str) -> Any:
    """Agrees, and waits for the `control.Decision`. A call that repeats an interrupted one does not vote again."""
    calls.enter(call)
    earlier = comm.interrupted_vote
    vote = earlier[1] if earlier is not None and earlier[0] == call else comm.agree(flag)
    comm.interrupted_vote = call, vote
    sends.complete(comm, vote, call)
    comm.interrupted_vote = None
    return vote.result
