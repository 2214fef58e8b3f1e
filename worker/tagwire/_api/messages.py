# cython: nonecheck=True
"""The point-to-point methods of `tagwire.Comm`."""

from __future__ import annotations

from operator import index
from typing import Any

from tagwire._api import requests
from tagwire._api.requests import Message, Request
from tagwire._checks import usage
from tagwire._datatypes.pickles import Codec
from tagwire._engine.operation import Operation
from tagwire._native import buffers, handles, headers, states
from tagwire._native.buffers import Buffer
from tagwire._native.handles import HandleFields
from tagwire._ops import receives, sends
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator

ANY_SOURCE = states.ANY_SOURCE
ANY_TAG = states.ANY_TAG
CODEC = Codec()


class Probe:
    """A message that is waiting: its `source`, `tag` and `nbytes`. A claimed one can be received only through this."""

    def __init__(self, core: Communicator, operation: Operation) -> None:
        self._core = core
        self._operation = operation
        self.source = core.source_of(operation)
        self.tag = operation.tag
        self.nbytes = operation.nbytes

    def recv(self) -> Message:
        """Receives the object that was probed."""
        return _receive_probed(self._core, self._operation, None, None)

    def recv_into(self, buf: Any) -> Message:
        """Receives the message that was probed into `buf`."""
        return _receive_probed(self._core, self._operation, _room(buf, "recv_into", "recv"), buf)

    def __repr__(self) -> str:
        return f"Probe(source={self.source}, tag={self.tag}, nbytes={self.nbytes})"


class Messages(HandleFields):
    @property
    def rank(self) -> int:
        """This process's rank in the communicator, from 0."""
        return core_of(self).rank

    @property
    def size(self) -> int:
        """The number of ranks in the communicator."""
        return core_of(self).size

    def send(self, obj: Any, dest: int, tag: int = 0, *, sync: bool = False) -> None:
        """Sends any object that pickles. With `sync`, returns only once a receive has matched it."""
        _send(self, obj, dest, tag, states.PICKLED | (states.SYNCHRONOUS if sync else 0), "send", True)

    def send_buffer(self, buf: Any, dest: int, tag: int = 0, *, sync: bool = False) -> None:
        """Sends the raw bytes of a buffer, or of a list of buffers."""
        _send(self, buf, dest, tag, states.SYNCHRONOUS if sync else 0, "send_buffer", True)

    def isend(self, obj: Any, dest: int, tag: int = 0, *, sync: bool = False) -> Request:
        """Starts sending the object as it is now. It is delivered even if nobody waits for the request."""
        request: Request = _send(
            self, obj, dest, tag, states.PICKLED | (states.SYNCHRONOUS if sync else 0), "isend", False
        )
        return request

    def isend_buffer(self, buf: Any, dest: int, tag: int = 0, *, sync: bool = False) -> Request:
        """Starts sending a buffer's bytes. Do not change them until the request is done."""
        request: Request = _send(self, buf, dest, tag, states.SYNCHRONOUS if sync else 0, "isend_buffer", False)
        return request

    def recv(
        self, source: int = ANY_SOURCE, tag: int = ANY_TAG, *, mask: int | None = None, timeout: float | None = None
    ) -> Message:
        """Receives the oldest message that fits. Its `data` is the object, or the bytes of a buffer message."""
        message: Message = _receive(self, None, None, source, tag, mask, timeout, "recv", True)
        return message

    def recv_into(
        self,
        buf: Any,
        source: int = ANY_SOURCE,
        tag: int = ANY_TAG,
        *,
        mask: int | None = None,
        timeout: float | None = None,
    ) -> Message:
        """Receives into a writable buffer, or a list of them, which is then the message's `data`."""
        message: Message = _receive(
            self, _room(buf, "recv_into", "recv"), buf, source, tag, mask, timeout, "recv_into", True
        )
        return message

    def irecv(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, *, mask: int | None = None) -> Request:
        """Starts a `recv`, and returns its request."""
        request: Request = _receive(self, None, None, source, tag, mask, None, "irecv", False)
        return request

    def irecv_into(self, buf: Any, source: int = ANY_SOURCE, tag: int = ANY_TAG, *, mask: int | None = None) -> Request:
        """Starts a `recv_into`, and returns its request."""
        request: Request = _receive(
            self, _room(buf, "irecv_into", "irecv"), buf, source, tag, mask, None, "irecv_into", False
        )
        return request

    def sendrecv(self, obj: Any, dest: int, source: int, tag: int = 0) -> Message:
        """Sends to one rank while receiving from another, so that an exchange cannot deadlock."""
        calls.enter("sendrecv")
        core = core_of(self)
        sender, receiver, number = _rank(core, source, True), _rank(core, dest, False), _tag(tag, False)
        data = sends.pickled(CODEC, obj, False)
        receive = receives.exchange(core, data, receiver, number, None, sender, number, None, None, "sendrecv")
        return requests.message_of(core, receive, None)

    def probe(
        self,
        source: int = ANY_SOURCE,
        tag: int = ANY_TAG,
        *,
        mask: int | None = None,
        claim: bool = False,
        timeout: float | None = None,
    ) -> Probe:
        """Waits for a fitting message without receiving it. `claim` hides it from every other receive."""
        found: Probe = _probe(self, source, tag, mask, claim, "probe", timeout)
        return found

    def iprobe(
        self, source: int = ANY_SOURCE, tag: int = ANY_TAG, *, mask: int | None = None, claim: bool = False
    ) -> Probe | None:
        """Like `probe`, but returns None at once if no message matches."""
        found: Probe | None = _probe(self, source, tag, mask, claim, None, None)
        return found


def core_of(comm: object) -> Communicator:
    state = handles.state_of(comm)
    if not isinstance(state, Communicator):
        raise TypeError(f"this {type(comm).__name__} is no communicator; a Comm comes from tagwire.world()")
    core = state
    core.loop.note_caller()
    return core


def _send(comm: object, data: Any, dest: int, tag: int, mode: int, call: str, blocks: bool) -> Any:
    """One that does not block returns a request."""
    calls.enter(call)
    core = core_of(comm)
    rank, number = _rank(core, dest, False), _tag(tag, False)
    payload = sends.pickled(CODEC, data, not blocks) if mode & states.PICKLED else buffers.buffer_of(data, False)
    if blocks:
        sends.send(core, payload, rank, number, mode | states.BUFFERED_TO_SELF, call)
        return None
    send = sends.start(core, payload, rank, number, mode | states.BUFFERED_TO_SELF)
    if usage.is_on:
        usage.watch(send)
    return requests.request_for(core, send, None, call)


def _receive(
    comm: object,
    room: Buffer | None,
    buf: Any,
    source: int,
    tag: int,
    mask: int | None,
    timeout: float | None,
    call: str,
    blocks: bool,
) -> Any:
    calls.enter(call)
    core = core_of(comm)
    rank, number, bits = _rank(core, source, True), _tag(tag, True), _mask(mask)
    if not blocks:
        return requests.request_for(core, receives.start(core, room, rank, number, bits), buf, call)
    receive = receives.post(core, room, rank, number, bits, True)
    receives.finish(core, receive, room, None, None, call, timeout, None)
    return requests.message_of(core, receive, buf)


def _probe(
    comm: object, source: int, tag: int, mask: int | None, claim: bool, call: str | None, timeout: float | None
) -> Any:
    calls.enter("iprobe" if call is None else call)
    core = core_of(comm)
    found = receives.probe(core, _rank(core, source, True), _tag(tag, True), _mask(mask), claim, None, call, timeout)
    return None if found is None else Probe(core, found)


def _receive_probed(core: Communicator, probe: Operation, room: Buffer | None, buf: Any) -> Message:
    if core is None or probe is None:
        raise TypeError("a Probe comes from probe or iprobe")
    calls.enter("recv")
    receive = receives.post_claimed(core, probe, room, True)
    receives.finish(core, receive, room, None, None, "recv", None, None)
    return requests.message_of(core, receive, buf)


def _rank(core: Communicator, rank: Any, any_allowed: bool) -> int:
    number = _whole_number(rank, "rank")
    if not (0 <= number < core.size or (any_allowed and number == states.ANY_SOURCE)):
        advice = "; for any rank, write tagwire.ANY_SOURCE" if any_allowed and number < 0 else ""
        raise ValueError(f"rank {core.rank}: there is no rank {rank} in a communicator of size {core.size}{advice}")
    return number


def _tag(tag: Any, any_allowed: bool) -> int:
    number = _whole_number(tag, "tag")
    is_too_large = number == headers.EVERY_BIT and tag != headers.EVERY_BIT
    if is_too_large or not (number >= 0 or (any_allowed and number == states.ANY_TAG)):
        raise ValueError(f"a tag runs from 0 to 2**63 - 1{', or is ANY_TAG' if any_allowed else ''}; {tag} does not")
    return number


def _mask(mask: int | None) -> int:
    return headers.EVERY_BIT if mask is None else index(mask) & headers.EVERY_BIT


def _whole_number(value: Any, what: str) -> int:
    if type(value) is not int and not hasattr(value, "__index__"):
        raise TypeError(f"a {what} is an integer, not {value!r}")
    return handles.saturated(value)


def _room(buf: Any, call: str, allocating_call: str) -> Buffer:
    if buf is None:
        raise TypeError(f"{call} needs a buffer; {allocating_call}() allocates one")
    return buffers.buffer_of(buf, True)
