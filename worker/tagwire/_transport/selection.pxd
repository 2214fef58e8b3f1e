cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._native.headers cimport Packet
from tagwire._engine.engine cimport Engine
from tagwire._engine.operation cimport Operation
from tagwire._engine.peers cimport Closed, Connection, Connector
from tagwire._transport.frames cimport FramedTransport
from tagwire._transport.send_queue cimport Backlog
from tagwire._transport.shm cimport ShmTransport


cdef class Loopback(Connection):
    cdef object packets

    cpdef void send(self, Packet packet)
    cpdef bint delivered(self) except -1


cdef class Transports(Connector):
    cdef int rank
    cdef readonly Backlog backlog
    cdef readonly ShmTransport shm
    cdef readonly FramedTransport framed
    cdef Loopback loopback

    cpdef Connection connection_to(self, int rank)
    cpdef void open(self, ShmTransport shm, FramedTransport framed)
    @cython.locals(busy=bint)
    cpdef bint progress(self, Engine engine, Operation goal, int64_t now) except -1
    cpdef void settle(self, Engine engine, int64_t now)
    cpdef void peer_ended(self, Engine engine, int rank, bint died, int64_t now)
    @cython.locals(rank=int)
    cpdef void world_ended(self, Engine engine, int first, int end, int64_t now)
