# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False, embedsignature=True, embedsignature.format=clinic
"""Sends and receives, which try the direct path first where they can.

A blocking receive without `room` returns what `loader` makes of the message. By default that is the object of an object
message and the bytes of any other. With a loader, an empty message is None, as in mpi4py. A receive that fills `room`
calls its loader, if it has one, with the number of bytes.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize

from tagwire._native cimport headers, states
from tagwire._native.buffers cimport Vector, buffer_of, export, slice_of
from tagwire._native.headers cimport EVERY_BIT
from tagwire._engine.peers cimport Peer
from tagwire._progress cimport interrupts
from tagwire._datatypes.pickles cimport has_arrays, pack
from tagwire._api.requests cimport Message, new_message, new_request
from tagwire._progress.shortcut cimport Arrival, await_direct, receive_direct, send_direct, take_direct

from tagwire._datatypes.pickles import unpack

cdef enum:
    QUICK_PICKLE_BYTES = 256  # A signal is no likelier to come while this is made than during the send itself.


cdef bint send_inline(Communicator comm, Buffer data, dest, tag, bint is_object) except -1:
    return type(data) is not Vector and send_direct(
        comm, 0, data.address, data.nbytes, plain(dest), plain(tag), headers.OBJECT if is_object else 0
    )


cdef bint send_buffer_direct(Communicator comm, object data, object dest, object tag) except -1:
    cdef Py_buffer view
    if not PyObject_CheckBuffer(data):
        return False
    export(data, &view, False)
    try:
        return PyBuffer_IsContiguous(&view, b"C") and send_direct(
            comm, 0, <char*>view.buf, view.len, plain(dest), plain(tag), 0
        )
    finally:
        PyBuffer_Release(&view)


cdef bint send_pickle_direct(Communicator comm, object data, object dest, object tag) except -1:
    return type(data) is bytes and send_direct(
        comm, 0, <bytes>data, len(<bytes>data), plain(dest), plain(tag), headers.OBJECT
    )


cdef inline int check_after_pickling(data) except -1:
    if type(data) is not bytes or len(<bytes>data) > QUICK_PICKLE_BYTES:
        interrupts.attempt(None, None, False)
    return 0


cdef void send_object(Communicator comm, object value, object dest, object tag, bint sync, str call) except *:
    data = pack(value, False)
    check_after_pickling(data)
    if sync or not send_pickle_direct(comm, data, dest, tag):
        comm.send(data, dest, tag, sync, True, call)


cdef object receive(
    Communicator comm, Buffer room, source, tag, loader, Receipt* receipt, str call, mask=None, timeout=None,
    Operation after=None,
):
    cdef Arrival arrival
    cdef Peer peer
    if mask is None and timeout is None and after is None:
        if room is None:
            peer = await_direct(comm, 0, plain(source), plain(tag), &arrival)
            if peer is not None:
                data = PyBytes_FromStringAndSize(arrival.payload, arrival.header.size)
                take_direct(comm, peer, source, &arrival, &receipt.envelope)
                return conclude(comm, data, False, loader, receipt, None)
        elif type(room) is not Vector and receive_direct(
            comm, 0, room.address, room.nbytes, plain(source), plain(tag), &receipt.envelope
        ):
            room.commit(receipt.envelope.nbytes)
            return conclude(comm, room, True, loader, receipt, None)
    return finish(comm, comm.irecv(room, source, tag, mask), room, loader, receipt, call, timeout, after)


cdef object receive_claimed(Communicator comm, Operation probe, Buffer room, loader, Receipt* receipt, str call):
    return finish(comm, comm.irecv_claimed(probe, room), room, loader, receipt, call, None, None)


cdef object finish(
    Communicator comm, Operation posted, Buffer room, loader, Receipt* receipt, str call, timeout, Operation after
):
    try:
        comm.complete(posted, call, timeout, room, after)
    finally:
        receipt.envelope = Envelope(comm.source_of(posted), posted.tag, posted.nbytes, posted.is_object)
    return conclude(comm, posted.buffer if room is None else room, room is not None, loader, receipt, posted)


cdef inline object conclude(Communicator comm, data, bint is_in_place, loader, Receipt* receipt, Operation posted):
    """The last step of a receive. If the caller is not to see the message after all, it is put back."""
    cdef Envelope* envelope = &receipt.envelope
    cdef unsigned before = interrupts.count()
    cdef bint is_loaded = posted is not None and posted.result is not None
    value = posted.result[0] if is_loaded else None
    try:
        if envelope.tag > receipt.largest_tag:
            check_tag_fits(envelope.tag, receipt.largest_tag)
        if is_in_place:
            return interrupts.attempt(loader, None if loader is None else envelope.nbytes)
        if not envelope.is_object:
            return interrupts.attempt(bytes if loader is None else loader if envelope.nbytes else None, data)
        if not is_loaded:
            value, is_loaded = interrupts.load(unpack if loader is None else loader, data, not has_arrays(data)), True
        interrupts.attempt()
        return value
    except BaseException as error:
        # A pickle that does not load is used up, or it would block every later receive.
        if interrupts.count() != before or envelope.tag > receipt.largest_tag or not isinstance(error, Exception):
            claim = None if posted is None else posted.claim
            put_back(comm, envelope, data, claim, (value, None) if is_loaded else None)
        raise


cpdef int check_tag_fits(int64_t tag, int64_t largest) except -1:
    if tag > largest:
        raise OverflowError(
            f"the message's tag, {tag}, is over the {largest} that a Status holds; the message is still there, so "
            "receive it without a status, or through tagwire.world()"
        )
    return 0


cdef void put_back(Communicator comm, Envelope* envelope, data, Operation claim, tuple loaded) except *:
    cdef Operation undone = comm.operation(states.RECEIVE, comm.members[envelope.source], envelope.tag, False)
    undone.nbytes, undone.is_object, undone.claim = envelope.nbytes, envelope.is_object, claim
    undone.result = loaded
    comm.put_back(undone, buffer_of(data, False))


cdef object exchange(
    Communicator comm, Buffer data, dest, sendtag, Buffer room, source, recvtag, loader, Receipt* receipt, str call
):
    """Sends an object if it receives one. The source must have been checked, as the send cannot be taken back."""
    cdef Operation send = None, unfinished = None
    if not send_inline(comm, data, dest, sendtag, room is None):
        send = comm.isend(data, dest, sendtag, False, room is None)
        unfinished = send if send.failure or not send.done else None
    cdef unsigned before = interrupts.count()
    try:
        return receive(comm, room, source, recvtag, loader, receipt, call, None, None, unfinished)
    except BaseException:
        if send is None:
            send = sent_directly(comm, dest, sendtag)
            send.is_object = room is None
        if interrupts.count() != before or not send.done:
            comm.carry_on(send, data)
        raise


cdef Message message(object data, Receipt* receipt):
    return new_message(data, receipt.envelope.source, receipt.envelope.tag, receipt.envelope.nbytes)


cdef inline Buffer room_in(buf, str call, str allocating_call):
    if buf is None:
        raise TypeError(f"{call} needs a buffer; {allocating_call}() allocates one")
    return buffer_of(buf, True)


cdef Operation sent_directly(Communicator comm, dest, tag):
    cdef Operation send = comm.operation(states.SEND, comm.members[dest], tag, False)
    send.done = True
    return send


def receive_probed(Communicator comm not None, Operation probe not None, buf=None, bint into=False):
    cdef Receipt receipt
    receipt.largest_tag = EVERY_BIT
    value = receive_claimed(comm, probe, room_in(buf, "recv_into", "recv") if into else None, None, &receipt, "recv")
    return message(buf if into else value, &receipt)


cdef inline Communicator channel_of(NativeDirect comm):
    if comm._core is None:
        raise TypeError(f"this {type(comm).__name__} was never initialised; a Comm comes from tagwire.world()")
    comm._core.loop.note_caller()
    return comm._core


cdef class NativeDirect:
    cdef readonly Communicator _core

    def __init__(self, Communicator comm not None):
        self._core = comm

    @property
    def rank(self):
        """This process's rank in the communicator, from 0."""
        return channel_of(self).rank

    @property
    def size(self):
        """The number of ranks in the communicator."""
        return channel_of(self).size

    def send(self, obj, dest, tag=0, *, bint sync=False):
        """Sends any object that pickles. With `sync`, returns only once a receive has matched it."""
        send_object(channel_of(self), obj, dest, tag, sync, "send")

    def send_buffer(self, buf, dest, tag=0, *, bint sync=False):
        """Sends the raw bytes of a buffer, or of a list of buffers."""
        cdef Communicator comm = channel_of(self)
        if sync or not send_buffer_direct(comm, buf, dest, tag):
            comm.send(buf, dest, tag, sync, False, "send_buffer")

    def recv(self, source=-1, tag=-1, *, mask=None, timeout=None):
        """Receives the oldest message that fits. Its `data` is the object, or the bytes of a buffer message."""
        cdef Receipt receipt
        receipt.largest_tag = EVERY_BIT
        return message(receive(channel_of(self), None, source, tag, None, &receipt, "recv", mask, timeout), &receipt)

    def recv_into(self, buf, source=-1, tag=-1, *, mask=None, timeout=None):
        """Receives into a writable buffer, or a list of them, which is then the message's `data`."""
        cdef Buffer room = room_in(buf, "recv_into", "recv")
        cdef Receipt receipt
        receipt.largest_tag = EVERY_BIT
        receive(channel_of(self), room, source, tag, None, &receipt, "recv_into", mask, timeout)
        return message(buf, &receipt)

    def sendrecv(self, obj, dest, source, tag=0):
        """Sends to one rank while receiving from another, so that an exchange cannot deadlock."""
        cdef Communicator comm = channel_of(self)
        cdef Receipt receipt
        receipt.largest_tag = EVERY_BIT
        comm.world_rank(source, True)
        data = buffer_of(pack(obj, False), False)
        return message(exchange(comm, data, dest, tag, None, source, tag, None, &receipt, "sendrecv"), &receipt)

    def isend(self, obj, dest, tag=0, *, bint sync=False):
        """Starts sending the object as it is now. It is delivered even if nobody waits for the request."""
        cdef Communicator comm = channel_of(self)
        data = pack(obj, True)
        check_after_pickling(data)
        if not sync and send_pickle_direct(comm, data, dest, tag):
            return new_request(comm, sent_directly(comm, dest, tag), None)
        return new_request(comm, comm.isend(data, dest, tag, sync, True), None)

    def isend_buffer(self, buf, dest, tag=0, *, bint sync=False):
        """Starts sending a buffer's bytes. Do not change them until the request is done."""
        cdef Communicator comm = channel_of(self)
        if not sync and send_buffer_direct(comm, buf, dest, tag):
            return new_request(comm, sent_directly(comm, dest, tag), None)
        return new_request(comm, comm.isend(buf, dest, tag, sync), None)

    def irecv(self, source=-1, tag=-1, *, mask=None):
        """Starts a `recv`, and returns its request."""
        cdef Communicator comm = channel_of(self)
        return new_request(comm, comm.start_receive(None, source, tag, mask), None)

    def irecv_into(self, buf, source=-1, tag=-1, *, mask=None):
        """Starts a `recv_into`, and returns its request."""
        cdef Communicator comm = channel_of(self)
        return new_request(comm, comm.start_receive(room_in(buf, "irecv_into", "irecv"), source, tag, mask), buf)


@cython.no_gc
cdef class Exporter:
    """Lets a Python class offer the buffer protocol, which it cannot do by itself before Python 3.12."""

    cdef public object _view

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        # The owner is one that the collector cannot see into, as it would clear a memoryview that is still exported.
        view = memoryview(self._view)
        cdef Buffer held = slice_of(buffer_of(view, False), 0, view.nbytes)
        PyBuffer_FillInfo(buffer, held, held.address, held.nbytes, view.readonly, flags)
