"""Receives, probes and exchanges. An object is received whatever its size, so the lower-case methods need no `buf`."""

import warnings
from typing import Any

from tagwire._constants import ANY_SOURCE, ANY_TAG
from tagwire._datatypes.arguments import is_integer
from tagwire._datatypes.pickles import Codec
from tagwire._datatypes.regions import memory_of
from tagwire._datatypes.specs import BufSpec
from tagwire._errors import reraise
from tagwire._native import handles, headers, states
from tagwire._native.buffers import Buffer
from tagwire._ops import receives, requests
from tagwire._ops.requests import RequestState
from tagwire._progress import calls
from tagwire.mpi._comm import sends, state
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._requests import message, request
from tagwire.mpi._requests.message import Message
from tagwire.mpi._requests.request import Prequest, Request
from tagwire.mpi._status import Status
from tagwire_common.errors import Error

CODEC = pickle._codec


class Receives(CommBase):
    def Recv(self, buf: BufSpec, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> None:
        """Waits for a message from `source` with `tag`, and writes it into `buf`. `status` says what arrived."""
        _receive(self, buf, source, tag, status, None, "Recv")

    def recv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Any:
        """Waits for an object from `source` with `tag`, and returns it."""
        return _receive(self, buf, source, tag, status, CODEC, "recv")

    def Irecv(self, buf: BufSpec, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        """Starts a `Recv`, and returns its request. `buf` is filled once that completes."""
        return _start_receive(self, buf, source, tag, None, "Irecv")

    def irecv(self, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
        """Starts to receive an object. The request's `wait` returns it."""
        return _start_receive(self, buf, source, tag, CODEC, "irecv")

    def Recv_init(self, buf: BufSpec, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Prequest:
        """Returns a persistent request, which receives into `buf` each time it is started."""
        comm = state.live(self)
        rank, number = comm.source(source), comm.tag(tag, states.ANY_TAG)
        room = message.incoming(buf, rank)
        return request.persistent(requests.persistent_receive(comm.core, comm, room, rank, number))

    def Probe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        """Waits for a matching message, and describes it in `status` without receiving it."""
        return message.probe(self, source, tag, status, False, "Probe") is not None

    def Iprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> bool:
        """Whether a matching message has arrived. It is described in `status`, and not received."""
        return message.probe(self, source, tag, status, False, None) is not None

    def Mprobe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message:
        """Waits for a matching message, and returns a `Message` that only its holder can receive."""
        claimed: Message = message.claim(Message, self, source, tag, status, "Mprobe")
        return claimed

    def Improbe(self, source: int = ANY_SOURCE, tag: int = ANY_TAG, status: Status | None = None) -> Message | None:
        """Like `Mprobe`, but returns None at once if no message matches."""
        claimed: Message | None = message.claim(Message, self, source, tag, status, None)
        return claimed

    probe, iprobe, mprobe, improbe = Probe, Iprobe, Mprobe, Improbe

    def Sendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> None:
        """Sends one buffer while it receives another, so that a ring of ranks cannot deadlock."""
        _exchange(self, sendbuf, dest, sendtag, recvbuf, source, recvtag, status, None, False, "Sendrecv", True)

    def Sendrecv_replace(
        self,
        buf: BufSpec,
        dest: int,
        sendtag: int = 0,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> None:
        """Sends `buf`, and receives into the same buffer."""
        _exchange(self, buf, dest, sendtag, buf, source, recvtag, status, None, True, "Sendrecv_replace", True)

    def Isendrecv(
        self,
        sendbuf: BufSpec,
        dest: int,
        sendtag: int = 0,
        recvbuf: BufSpec = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
    ) -> Request:
        """Starts a `Sendrecv`, and returns its request."""
        started: Request = _exchange(
            self, sendbuf, dest, sendtag, recvbuf, source, recvtag, None, None, False, "Isendrecv", False
        )
        return started

    def Isendrecv_replace(
        self, buf: BufSpec, dest: int, sendtag: int = 0, source: int = ANY_SOURCE, recvtag: int = ANY_TAG
    ) -> Request:
        """Starts a `Sendrecv_replace`, and returns its request."""
        started: Request = _exchange(
            self, buf, dest, sendtag, buf, source, recvtag, None, None, True, "Isendrecv_replace", False
        )
        return started

    def sendrecv(
        self,
        sendobj: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = ANY_SOURCE,
        recvtag: int = ANY_TAG,
        status: Status | None = None,
    ) -> Any:
        """Sends one object while it receives another, which it returns."""
        return _exchange(self, sendobj, dest, sendtag, recvbuf, source, recvtag, status, CODEC, False, "sendrecv", True)


class PickleCopied(RequestState):
    """An object receive that was given a buffer. That gets the pickle, if it fits, for programs that call `Wait`."""

    room: Buffer | None = None

    def settle(self) -> None:
        room, self.room = self.room, None
        if self.receive is not None and receives.has_message(self.receive):
            _copy_if_it_fits(self.receive.buffer, room)


def _receive(handle: object, buf: Any, source: int, tag: int, status: object, codec: Codec | None, call: str) -> Any:
    """With a `codec`, it receives an object."""
    calls.enter(call)
    comm, fields = state.live(handle), handles.status_of(status)
    rank, number = comm.source(source), comm.tag(tag, states.ANY_TAG)
    room = message.incoming(buf, rank) if codec is None else None
    spare = None if codec is None else _room_for_pickle(buf, rank, True)
    try:
        receive = receives.post(comm.core, room, rank, number, headers.EVERY_BIT, True)
        receives.finish(comm.core, receive, room, codec, fields, call, None, None)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    _copy_if_it_fits(receive.buffer, spare)
    return None if codec is None else receives.value_of(receive)


def _start_receive(handle: object, buf: Any, source: int, tag: int, codec: Codec | None, call: str) -> Request:
    calls.enter(call)
    comm = state.live(handle)
    rank, number = comm.source(source), comm.tag(tag, states.ANY_TAG)
    room = message.incoming(buf, rank) if codec is None else None
    spare = None if codec is None else _room_for_pickle(buf, rank, False)
    try:
        receive = receives.start(comm.core, room, rank, number, headers.EVERY_BIT)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    if spare is None:
        return request.started(comm, receive, receive, codec, call)
    copied = PickleCopied()
    copied.comm, copied.owner, copied.operation, copied.receive = comm.core, comm, receive, receive
    copied.codec, copied.room, copied.has_effects = codec, spare, True
    return request.handle_for(copied, call)


def _exchange(
    handle: object,
    sent: Any,
    dest: int,
    sendtag: int,
    buf: Any,
    source: int,
    recvtag: int,
    status: object,
    codec: Codec | None,
    replaces: bool,
    call: str,
    blocks: bool,
) -> Any:
    calls.enter(call)
    comm, fields = state.live(handle), handles.status_of(status)
    receiver, tag_out = comm.destination(dest), comm.tag(sendtag, 0)
    sender, tag_in = comm.source(source), comm.tag(recvtag, states.ANY_TAG)
    mode = states.STANDARD if codec is None else states.PICKLED
    data = sends.outgoing(sent, receiver, mode, False)
    room = message.incoming(buf, sender) if codec is None else None
    spare = None if codec is None else _room_for_pickle(buf, sender, True)
    try:
        if not blocks:
            assert room is not None
            data = data.copy(0, data.nbytes) if replaces else data
            started = requests.start_exchange(comm.core, comm, data, receiver, tag_out, room, sender, tag_in)
            return request.handle_for(started, call)
        if replaces:
            assert room is not None
            receives.replace(comm.core, data, receiver, tag_out, room, sender, tag_in, fields, call)
            return None
        receive = receives.exchange(comm.core, data, receiver, tag_out, room, sender, tag_in, codec, fields, call)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    _copy_if_it_fits(receive.buffer, spare)
    return None if codec is None else receives.value_of(receive)


def _room_for_pickle(buf: Any, source: int, is_deprecated: bool) -> Buffer | None:
    if buf is None or source == states.PROC_NULL:
        return None
    if is_deprecated:
        warnings.warn("the 'buf' argument is deprecated: a receive finds the room itself", UserWarning, stacklevel=1)
    return None if is_integer(buf) else memory_of(buf, True)


def _copy_if_it_fits(data: Buffer | None, room: Buffer | None) -> None:
    if room is not None and data is not None and data.nbytes <= room.nbytes:
        room.copy_from(0, data, 0, data.nbytes)
