cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.wire as wires
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport FrameHeader, Packet
from tagwire._native.wire cimport Wire
from tagwire._engine.engine cimport Engine
from tagwire._transport.link cimport Frame, Link
from tagwire._engine.operation cimport Operation
from tagwire._engine.wheel cimport Timer, TimerWheel
from tagwire._transport.send_queue cimport Backlog, QueuedConnection

cdef int64_t HEAD_BYTES, APART_FROM, STREAMING_NS, IN_PLACE_FROM, FRAMES_IN_A_TURN, BURST_FROM, BURST_GAP_NS, HELD_UP_TO


cdef class FramedConnection(QueuedConnection):
    cdef FramedTransport owner
    cdef readonly int peer, stripe
    cdef int route
    cdef list stripes
    cdef readonly Link link
    cdef Timer ack_timer, probe_timer
    cdef int64_t probe_delay, confirmed_at_arming
    cdef bint has_answered, hurried, closed

    @cython.locals(carrier=FramedConnection, stripe=FramedConnection, length=int64_t)
    cpdef int64_t put(self, Packet packet, int flags) except -2
    @cython.locals(length=int64_t, contiguous=int64_t, in_place=bint, is_apart=bint)
    cdef int64_t carry(self, Packet packet, int flags) except -2
    @cython.locals(stripe=int, connection=FramedConnection)
    cdef list _open_stripes(self)
    cpdef void commit(self)
    cpdef void prepare(self)
    cdef void send_head(self)
    @cython.locals(frame=Frame)
    cdef Frame keep_frame(self, Buffer body, int64_t offset, int64_t length)
    cpdef bint delivered(self) except -1
    cpdef void hurry(self)
    @cython.locals(stripe=int, connection=FramedConnection)
    cpdef void close(self)
    cdef bint on_frame(self, FrameHeader header, int64_t nbytes) except -1
    cdef void on_timer(self, int kind)
    cdef void acknowledge(self)
    cdef void _emit(self, Buffer body, int64_t offset, int64_t length)
    cdef void _transmit(self, Frame frame)
    cdef void _signal(self, int kind, int64_t epoch)
    cdef void _stamp(self, Buffer head, int kind, int64_t epoch, int64_t sequence)
    cdef void _arm_probe(self, int64_t delay)


cdef class _ConnectionTimer(Timer):
    cdef FramedConnection connection

    cpdef void expire(self, int64_t now)


cdef class FramedTransport:
    cdef readonly Backlog backlog
    cdef TimerWheel wheel
    cdef readonly Wire wire
    cdef readonly dict connections, windows
    cdef readonly int64_t chunk_bytes, streaming_until
    cdef int64_t filled, burst, burst_until
    cdef int stripes, burst_peer
    cdef bint may_wait
    cdef FramedConnection holder
    cdef Buffer head, bare_head
    cdef FrameHeader outgoing, incoming
    cdef Packet packet

    cpdef void add(self, int first, int end, int64_t window)
    cdef void remove(self, int rank)
    @cython.locals(connection=FramedConnection, route=int)
    cpdef FramedConnection connection_to(self, int rank, int stripe=*)
    cdef bint poll(self, Engine engine, Operation goal, int64_t now) except -1
    @cython.locals(now=int64_t)
    cdef bint continues_burst(self, int peer) except -1
    @cython.locals(holder=FramedConnection)
    cdef void reopen_for(self, FramedConnection connection)
    cdef void release(self)
    @cython.locals(connection=FramedConnection)
    cpdef void acknowledge_all(self)
    @cython.locals(at=int64_t, head=Buffer, body=Buffer, header=FrameHeader, packet=Packet)
    cdef bint _take_frame(self, Engine engine, int64_t now) except -1
