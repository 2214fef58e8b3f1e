from libc.stdint cimport int64_t

from tagwire._native cimport headers, metrics
from tagwire._native.headers cimport Packet
from tagwire.core.engine cimport Engine
from tagwire.core.operation cimport Operation
from tagwire.core.peers cimport Route, Router
from tagwire.transport.frames cimport FramedTransport
from tagwire.transport.send_queue cimport Backlog
from tagwire.transport.shm cimport ShmTransport


cdef class Loopback(Route):
    cdef object packets

    cpdef void send(self, Packet packet)
    cpdef bint delivered(self) except -1


cdef class Switch(Router):
    cdef int rank
    cdef readonly Backlog backlog
    cdef readonly ShmTransport shm
    cdef readonly FramedTransport framed
    cdef Loopback loopback

    cpdef Route route_to(self, int rank)
    cpdef bint progress(self, Engine engine, Operation goal, int64_t now) except -1
    cpdef void settle(self, Engine engine, int64_t now)
    cpdef void peer_ended(self, Engine engine, int rank, bint died, int64_t now)
