cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.remote cimport RemoteMemory
from tagwire._native.rings cimport Inbox, Ring
from tagwire._engine.engine cimport Engine
from tagwire._engine.operation cimport Operation
from tagwire._transport.send_queue cimport Backlog, QueuedConnection

cdef int64_t PACKETS_IN_A_TURN, SHARED_COPY_FROM, WAKING_COPY_FROM


@cython.final
cdef class Policy:
    cdef public bint single_copy
    cdef public int64_t single_copy_from, full_ring_ns


cdef class ShmConnection(QueuedConnection):
    cdef Ring outgoing, incoming
    cdef RemoteMemory remote
    cdef Policy policy
    cdef int index

    cpdef int64_t put(self, Packet packet, int flags) except -2
    cpdef void commit(self)
    cpdef Buffer describe(self, Buffer buffer)
    cpdef bint copy(self, Buffer local, Buffer description, int64_t offset, int64_t length, bint outwards) except -1
    cpdef bint can_share_copy(self, int64_t nbytes) except -1
    cpdef bint can_copy(self) except -1
    cpdef int process(self) except -1
    cpdef bint fetch(self, Buffer local, Buffer description, int64_t number, int64_t length) except -1
    cpdef bint will_fetch(self, int64_t number) except -1
    cpdef void recall(self, int64_t number)


@cython.final
cdef class ShmTransport:
    cdef readonly Inbox inbox
    cdef readonly dict connections
    cdef Packet packet

    @cython.locals(connection=ShmConnection)
    cpdef void add(self, dict connections)
    @cython.locals(connection=ShmConnection)
    cdef void remove(self, int rank)
    @cython.locals(ring=Ring, index=int, connection=ShmConnection)
    cdef bint poll(self, Engine engine, Operation goal, int64_t now) except -1
    @cython.locals(connection=ShmConnection)
    cdef void take_all_from(self, Engine engine, int rank, int64_t now)
