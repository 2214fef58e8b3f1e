"""Blocking sends and receives for both APIs, with a direct path for eager messages through shared memory.

The direct path makes no operation and no packet object: it writes into the ring, or takes the next packet straight
out of it. It applies only where the general path would do exactly the same, and leaves everything else to that.
"""

cimport cython
from cpython.buffer cimport PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tagwire._native cimport headers, metrics, states
from tagwire._native.buffers cimport Buffer, choose, export
from tagwire._native.headers cimport PacketHeader
from tagwire._native.rings cimport Ring
from tagwire._native.system cimport monotonic_ns, relax
from tagwire.core.operation cimport Operation
from tagwire.core.peers cimport Peer
from tagwire.runtime.channel cimport Channel
from tagwire.runtime.driver cimport Driver
from tagwire.runtime.objects cimport pack, unpack
from tagwire.transport.shm cimport ShmRoute

from tagwire.errors import Error

cdef enum:
    SPIN_NS = 20_000
    WHOLE = headers.FIRST | headers.LAST
    ANY = -1
    UNUSUAL = -2

cdef struct Envelope:
    int source
    int64_t tag
    int64_t nbytes
    bint is_object

cdef bint default_pickle = True


cdef inline int64_t plain(object number) noexcept:
    cdef int overflow
    if type(number) is not int:
        return UNUSUAL
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return UNUSUAL if overflow else value


cdef inline Peer direct_peer(Channel channel, int64_t rank):
    cdef Driver driver = channel.driver
    if driver.owner or driver.overdue or driver.trace is not None or driver.engine.failures.any:
        return None
    if not 0 <= rank < channel.size:
        return None
    cdef Peer peer = <Peer>driver.engine.peers.table[<Py_ssize_t>channel.members[rank]]
    return peer if peer is not None and peer.route.transport == metrics.SHM else None


cdef bint send_direct(Channel channel, const char* data, Py_ssize_t nbytes, int64_t dest, int64_t tag, int flags) except -1:
    cdef Peer peer = direct_peer(channel, dest)
    if peer is None or tag < 0 or peer.state != states.ALIVE or peer.held_count or peer.route.queued:
        return False
    cdef Driver driver = channel.driver
    cdef Ring ring = (<ShmRoute>peer.route).outgoing
    if nbytes > ring.fragment_bytes or not peer.user.covers(nbytes):
        return False
    if not driver.engine.sender.is_eager(peer, channel.context, nbytes):
        return False
    cdef char* target = ring.reserve(nbytes)
    cdef int64_t until = 0 if target != NULL or driver.oversubscribed else monotonic_ns() + SPIN_NS
    while target == NULL:
        if monotonic_ns() > until:
            return False
        relax()
        target = ring.reserve(nbytes)
    cdef int64_t number = driver.engine.sender.count_departure(peer, metrics.EAGER, nbytes)
    driver.metrics.add_for_peer(peer.rank, metrics.PACKETS_SENT)
    peer.user.spend(nbytes)
    memcpy(target, data, nbytes)
    ring.publish(PacketHeader(headers.VERSION, headers.EAGER, WHOLE | flags, nbytes, channel.context, tag, nbytes, number))
    driver.note_activity()
    ring.notify()
    return True


cdef struct Arrival:
    PacketHeader* header
    char* payload
    int64_t waited


cdef Peer await_direct(Channel channel, int64_t source, int64_t tag, Arrival* arrival):
    """The peer whose next packet is a whole eager message that this receive would match, if there is one soon."""
    cdef Peer peer = direct_peer(channel, source)
    cdef Driver driver = channel.driver
    if peer is None or tag < ANY or driver.engine.receiver.posted.count or driver.engine.receiver.unexpected.count:
        return None
    cdef Ring ring = (<ShmRoute>peer.route).incoming
    cdef PacketHeader* header = ring.peek()
    cdef int64_t began
    cdef int turns = 0
    arrival.waited = 0
    if header == NULL:
        if driver.oversubscribed:
            return None
        driver.note_activity()
        began = monotonic_ns()
        while header == NULL:
            turns += 1
            if turns % 4 == 0:
                arrival.waited = monotonic_ns() - began
                if arrival.waited > SPIN_NS or (driver.inbox.ready() and ring.peek() == NULL):
                    return None
            relax()
            header = ring.peek()
    if header.kind != headers.EAGER or header.flags & WHOLE != WHOLE or header.context != channel.context:
        return None
    if tag != ANY and tag != header.tag:
        return None
    arrival.header, arrival.payload = header, ring.payload()
    return peer


cdef int take_direct(Channel channel, Peer peer, int source, Arrival* arrival, Envelope* envelope) except -1:
    cdef Driver driver = channel.driver
    cdef PacketHeader* header = arrival.header
    envelope[0] = Envelope(source, header.tag, header.size, header.flags & headers.OBJECT)
    (<ShmRoute>peer.route).incoming.consume()
    driver.note_activity()
    driver.metrics.observe(metrics.MATCH_EXPECTED, arrival.waited)
    driver.metrics.add(metrics.BLOCKED_NS, arrival.waited)
    driver.engine.receiver.count_match(peer, channel.context, metrics.EAGER, envelope.nbytes, envelope.nbytes)
    driver.metrics.add_for_peer(peer.rank, metrics.PACKETS_TAKEN)
    return 0


cdef Envelope envelope_of(Channel channel, Operation receive) except *:
    return Envelope(channel.source_of(receive), receive.tag, receive.nbytes, receive.is_object)


cdef bint send_buffer_direct(Channel channel, object data, object dest, object tag) except -1:
    cdef Py_buffer view
    if not PyObject_CheckBuffer(data):
        return False
    export(data, &view, False)
    try:
        return PyBuffer_IsContiguous(&view, b"C") and send_direct(channel, <char*>view.buf, view.len, plain(dest), plain(tag), 0)
    finally:
        PyBuffer_Release(&view)


cdef bint receive_buffer_direct(Channel channel, Py_buffer* view, int64_t source, int64_t tag, Envelope* envelope) except -1:
    cdef Arrival arrival
    cdef Peer peer = await_direct(channel, source, tag, &arrival)
    if peer is None or arrival.header.size > view.len:
        return False
    memcpy(view.buf, arrival.payload, arrival.header.size)
    take_direct(channel, peer, source, &arrival, envelope)
    return True


cdef void send_object(Channel channel, object value, object dest, object tag, bint sync, str call) except *:
    data = pack(value, False)
    if sync or type(data) is not bytes or not send_direct(
        channel, <bytes>data, len(<bytes>data), plain(dest), plain(tag), headers.OBJECT
    ):
        channel.complete(channel.isend(data, dest, tag, sync, False, True), call)


cdef object receive_object(Channel channel, source, tag, mask, timeout, bint always_load, Envelope* envelope):
    cdef Arrival arrival
    cdef Operation receive
    cdef Peer peer = None
    if mask is None and timeout is None:
        peer = await_direct(channel, plain(source), plain(tag), &arrival)
    if peer is not None:
        data = PyBytes_FromStringAndSize(arrival.payload, arrival.header.size)
        take_direct(channel, peer, source, &arrival, envelope)
    else:
        receive = channel.irecv(None, source, tag, mask)
        channel.complete(receive, "recv", timeout)
        data, envelope[0] = receive.buffer, envelope_of(channel, receive)
    try:
        value = unpack(data) if always_load or envelope.is_object else bytes(data)
    except Exception:  # A pickle that does not load is used up, or it would block every later receive.
        raise
    except BaseException:
        put_back(channel, envelope, data)
        raise
    try:
        PyErr_CheckSignals()
    except BaseException:
        put_back(channel, envelope, data)
        raise
    return value


cdef void put_back(Channel channel, Envelope* envelope, object data) except *:
    cdef Operation receive = channel.operation(states.RECEIVE, channel.members[envelope.source], envelope.tag, False)
    receive.nbytes, receive.is_object = envelope.nbytes, envelope.is_object
    channel.put_back(receive, choose(data, False))


@cython.final
@cython.freelist(8)
cdef class Message:
    """A received message: its `data`, `source`, `tag` and size in bytes, `nbytes`."""

    cdef readonly object data
    cdef readonly int source
    cdef readonly int64_t tag, nbytes

    def __init__(self, data, source, tag, nbytes):
        self.data, self.source, self.tag, self.nbytes = data, source, tag, nbytes

    def __repr__(self):
        return f"Message(data={self.data!r}, source={self.source}, tag={self.tag}, nbytes={self.nbytes})"

    def __reduce__(self):
        return Message, (self.data, self.source, self.tag, self.nbytes)


cdef Message message(object data, Envelope* envelope):
    cdef Message made = Message.__new__(Message)
    made.data, made.source, made.tag, made.nbytes = data, envelope.source, envelope.tag, envelope.nbytes
    return made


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
                if PyBuffer_IsContiguous(&view, b"C") and receive_buffer_direct(
                    self._channel, &view, plain(source), plain(tag), &envelope
                ):
                    return message(buf, &envelope)
            finally:
                PyBuffer_Release(&view)
        receive = self._channel.irecv(buf, source, tag, mask)
        self._channel.complete(receive, "recv_into", timeout)
        envelope = envelope_of(self._channel, receive)
        return message(buf, &envelope)


def use_default_pickle(bint default):
    global default_pickle
    default_pickle = default


cdef inline bint is_plain_send(Channel channel, dest, tag) noexcept:
    return channel is not None and 0 <= plain(dest) < channel.size and 0 <= plain(tag) <= 0x7FFF_FFFF


cdef inline bint is_plain_receive(Channel channel, source, tag, status) noexcept:
    return (
        channel is not None and ANY <= plain(source) < channel.size and ANY <= plain(tag) <= 0x7FFF_FFFF
        and (status is None or hasattr(status, "_fill"))
    )


cdef bint export_plain(object data, Py_buffer* view, bint writable) except -1:
    """False for whatever needs a closer look, which also gives the errors that mpi4py would."""
    if not PyObject_CheckBuffer(data):
        return False
    try:
        export(data, view, writable)
    except Exception:
        return False
    if view.format != NULL and view.format[0] != b"T" and PyBuffer_IsContiguous(view, b"C"):
        return True
    PyBuffer_Release(view)
    return False


cdef class MpiDirect:
    """The plain cases of mpi4py's four blocking calls. The subclass has the others, under names with an underscore."""

    cdef public Channel _channel

    def Send(self, buf, dest, tag=0):
        cdef Channel channel = self._channel
        cdef Py_buffer view
        if not (is_plain_send(channel, dest, tag) and export_plain(buf, &view, False)):
            return self._Send(buf, dest, tag)
        try:
            if not send_direct(channel, <char*>view.buf, view.len, dest, tag, 0):
                channel.complete(channel.isend(buf, dest, tag), "Send")
        except Error as error:
            self._fail(error, None)
        finally:
            PyBuffer_Release(&view)

    def Recv(self, buf, source=ANY, tag=ANY, status=None):
        cdef Channel channel = self._channel
        cdef Py_buffer view
        cdef Envelope envelope
        cdef Operation receive
        if not (is_plain_receive(channel, source, tag, status) and export_plain(buf, &view, True)):
            return self._Recv(buf, source, tag, status)
        try:
            if not receive_buffer_direct(channel, &view, source, tag, &envelope):
                receive = channel.irecv(buf, source, tag)
                channel.complete(receive, "Recv")
                if status is not None:
                    envelope = envelope_of(channel, receive)
        except Error as error:
            if status is not None and receive is not None and receive.failure == states.TRUNCATED:
                status._fill(channel.source_of(receive), receive.tag, receive.capacity)
            self._fail(error, status)
        finally:
            PyBuffer_Release(&view)
        if status is not None:
            status._fill(envelope.source, envelope.tag, envelope.nbytes)

    def send(self, obj, dest, tag=0):
        if not (default_pickle and is_plain_send(self._channel, dest, tag)):
            return self._send(obj, dest, tag)
        try:
            send_object(self._channel, obj, dest, tag, False, "send")
        except Error as error:
            self._fail(error, None)

    def recv(self, buf=None, source=ANY, tag=ANY, status=None):
        cdef Envelope envelope
        if not (default_pickle and buf is None and is_plain_receive(self._channel, source, tag, status)):
            return self._recv(buf, source, tag, status)
        try:
            value = receive_object(self._channel, source, tag, None, None, True, &envelope)
        except Error as error:
            return self._fail(error, status)
        if status is not None:
            status._fill(envelope.source, envelope.tag, envelope.nbytes)
        return value


cdef class Exporter:
    """Lets a Python class offer the buffer protocol, which it cannot do by itself before Python 3.12."""

    cdef public object _view

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyObject_GetBuffer(self._view, buffer, flags)
