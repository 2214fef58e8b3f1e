cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.peers cimport Connection


cdef class Backlog:
    cdef Metrics metrics
    cdef readonly list connections
    cdef bint handling
    cdef public int64_t now

    @cython.locals(connection=QueuedConnection, connections=list)
    cdef bint flush(self) except -1


cdef class QueuedConnection(Connection):
    cdef Backlog backlog
    cdef object ordered, bulk
    cdef bint listed

    cpdef int64_t put(self, Packet packet, int flags) except -2
    cpdef void commit(self)
    cpdef void send(self, Packet packet)
    @cython.locals(packet=Packet)
    cdef bint flush(self) except -1
    cpdef bint delivered(self) except -1
    cpdef void close(self)
    cdef bint _put_fragments(self, Packet packet) except -1
    cdef void _count(self, Packet packet, int change) noexcept
