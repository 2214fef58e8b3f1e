"""Sends and receives, which try the direct path first where they can."""

cimport cython
from cpython.buffer cimport PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals

from tagwire._native cimport headers, states
from tagwire._native.buffers cimport choose, export
from tagwire.core.peers cimport Peer
from tagwire.runtime.objects cimport pack, unpack
from tagwire.runtime.requests cimport Message, new_message, new_request
from tagwire.runtime.shortcut cimport ANY, Arrival, await_direct, receive_direct, send_direct, take_direct


cdef Envelope envelope_of(Channel channel, Operation receive) except *:
    return Envelope(channel.source_of(receive), receive.tag, receive.nbytes, receive.is_object)


cdef bint send_buffer_direct(Channel channel, object data, object dest, object tag) except -1:
    cdef Py_buffer view
    if not PyObject_CheckBuffer(data):
        return False
    export(data, &view, False)
    try:
        return PyBuffer_IsContiguous(&view, b"C") and send_direct(
            channel, 0, <char*>view.buf, view.len, plain(dest), plain(tag), 0
        )
    finally:
        PyBuffer_Release(&view)


cdef bint send_pickle_direct(Channel channel, object data, object dest, object tag) except -1:
    return type(data) is bytes and send_direct(
        channel, 0, <bytes>data, len(<bytes>data), plain(dest), plain(tag), headers.OBJECT
    )


cdef void send_object(Channel channel, object value, object dest, object tag, bint sync, str call) except *:
    data = pack(value, False)
    if sync or not send_pickle_direct(channel, data, dest, tag):
        channel.complete(channel.isend(data, dest, tag, sync, False, True), call)


cdef object receive_object(Channel channel, source, tag, mask, timeout, bint always_load, Envelope* envelope, str call="recv"):
    cdef Arrival arrival
    cdef Operation receive
    cdef Peer peer = None
    if mask is None and timeout is None:
        peer = await_direct(channel, 0, plain(source), plain(tag), &arrival)
    if peer is not None:
        data = PyBytes_FromStringAndSize(arrival.payload, arrival.header.size)
        take_direct(channel, peer, source, &arrival, envelope)
    else:
        receive = channel.irecv(None, source, tag, mask)
        channel.complete(receive, call, timeout)
        data, envelope[0] = receive.buffer, envelope_of(channel, receive)
    return load(channel, data, always_load, envelope)


cdef object load(Channel channel, object data, bint always_load, Envelope* envelope):
    try:
        if always_load and not envelope.nbytes:  # mpi4py reads an empty message as None.
            value = None
        else:
            value = unpack(data) if always_load or envelope.is_object else bytes(data)
    except Exception:  # A pickle that does not load is used up, or it would block every later receive.
        raise
    except BaseException:
        put_back(channel, envelope, data)
        raise
    put_back_if_interrupted(channel, envelope, data)
    return value


cdef void put_back_if_interrupted(Channel channel, Envelope* envelope, object data) except *:
    """Python would run a pending signal's handler just after the call, and the caller would never see its result."""
    try:
        PyErr_CheckSignals()
    except BaseException:
        put_back(channel, envelope, data)
        raise


cdef void put_back(Channel channel, Envelope* envelope, object data) except *:
    cdef Operation receive = channel.operation(states.RECEIVE, channel.members[envelope.source], envelope.tag, False)
    receive.nbytes, receive.is_object = envelope.nbytes, envelope.is_object
    channel.put_back(receive, choose(data, False))


cdef Message message(object data, Envelope* envelope):
    return new_message(data, envelope.source, envelope.tag, envelope.nbytes)


cdef Operation sent_directly(Channel channel, dest, tag):
    cdef Operation send = channel.operation(states.SEND, channel.members[dest], tag, False)
    send.done = True
    return send


def receive_claimed(Channel channel not None, Operation probe, into):
    cdef Operation receive = channel.irecv_claimed(probe, into)
    channel.complete(receive, "recv")
    cdef Envelope envelope = envelope_of(channel, receive)
    if into is None:
        return message(load(channel, receive.buffer, False, &envelope), &envelope)
    put_back_if_interrupted(channel, &envelope, into)
    return message(into, &envelope)


cdef class NativeDirect:
    cdef readonly Channel _channel

    def __init__(self, Channel channel not None):
        self._channel = channel

    def send(self, obj, dest, tag=0, *, bint sync=False):
        """Sends any object that pickles. With `sync`, returns only once a receive has matched it."""
        send_object(self._channel, obj, dest, tag, sync, "send")

    def send_buffer(self, buf, dest, tag=0, *, bint sync=False):
        """Sends the raw bytes of a buffer, or of a list of buffers."""
        if sync or not send_buffer_direct(self._channel, buf, dest, tag):
            self._channel.complete(self._channel.isend(buf, dest, tag, sync), "send_buffer")

    def recv(self, source=ANY, tag=ANY, *, mask=None, timeout=None):
        """Receives the oldest message that fits. Its `data` is the object, or the bytes of a buffer message."""
        cdef Envelope envelope
        return message(receive_object(self._channel, source, tag, mask, timeout, False, &envelope), &envelope)

    def recv_into(self, buf, source=ANY, tag=ANY, *, mask=None, timeout=None):
        """Receives into a writable buffer, or a list of them, which is then the message's `data`."""
        cdef Envelope envelope
        cdef Py_buffer view
        cdef Operation receive
        if buf is None:
            raise TypeError("recv_into needs a buffer; recv() allocates one")
        if mask is None and timeout is None and PyObject_CheckBuffer(buf):
            export(buf, &view, True)
            try:
                if PyBuffer_IsContiguous(&view, b"C") and receive_direct(
                    self._channel, 0, <char*>view.buf, view.len, plain(source), plain(tag), &envelope
                ):
                    put_back_if_interrupted(self._channel, &envelope, buf)
                    return message(buf, &envelope)
            finally:
                PyBuffer_Release(&view)
        receive = self._channel.irecv(buf, source, tag, mask)
        self._channel.complete(receive, "recv_into", timeout)
        envelope = envelope_of(self._channel, receive)
        put_back_if_interrupted(self._channel, &envelope, buf)
        return message(buf, &envelope)

    def sendrecv(self, obj, dest, source, tag=0):
        """Sends to one rank while receiving from another, so that an exchange cannot deadlock."""
        cdef Channel channel = self._channel
        cdef Envelope envelope
        channel.world_rank(source, True)
        data = pack(obj, False)
        if send_pickle_direct(channel, data, dest, tag):
            return message(receive_object(channel, source, tag, None, None, False, &envelope, "sendrecv"), &envelope)
        send = channel.isend(data, dest, tag, False, False, True)
        cdef Operation receive = channel.irecv(None, source, tag)
        channel.complete_exchange(send, receive, "sendrecv")
        envelope = envelope_of(channel, receive)
        return message(load(channel, receive.buffer, False, &envelope), &envelope)

    def isend(self, obj, dest, tag=0, *, bint sync=False):
        """Starts sending the object as it is now. It is delivered even if nobody waits for the request."""
        cdef Channel channel = self._channel
        data = pack(obj, True)
        if not sync and send_pickle_direct(channel, data, dest, tag):
            return new_request(channel, sent_directly(channel, dest, tag), None)
        return new_request(channel, channel.isend(data, dest, tag, sync, False, True), None)

    def isend_buffer(self, buf, dest, tag=0, *, bint sync=False):
        """Starts sending a buffer's bytes. Do not change them until the request is done."""
        cdef Channel channel = self._channel
        if not sync and send_buffer_direct(channel, buf, dest, tag):
            return new_request(channel, sent_directly(channel, dest, tag), None)
        return new_request(channel, channel.isend(buf, dest, tag, sync), None)

    def irecv(self, source=ANY, tag=ANY, *, mask=None):
        return new_request(self._channel, self._channel.irecv(None, source, tag, mask), None)

    def irecv_into(self, buf, source=ANY, tag=ANY, *, mask=None):
        if buf is None:
            raise TypeError("irecv_into needs a buffer; irecv() allocates one")
        return new_request(self._channel, self._channel.irecv(buf, source, tag, mask), buf)


@cython.no_gc  # The collector would clear `_view` while it is still exported.
cdef class Exporter:
    """Lets a Python class offer the buffer protocol, which it cannot do by itself before Python 3.12."""

    cdef public object _view

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyObject_GetBuffer(self._view, buffer, flags)
