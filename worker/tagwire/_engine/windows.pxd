cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation, Scope
from tagwire._engine.peers cimport Peer
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers
from tagwire._native.headers cimport Packet
from tagwire._native.locks cimport LockTable
from tagwire._native.shapes cimport Ranges, Shape
from tagwire._native.windows cimport Access, WindowMemory


@cython.final
cdef class Target:
    cdef readonly int index, rank, buried
    cdef readonly int64_t nbytes, unit, backlog, lent, detachments
    cdef public int epoch, locked_at
    cdef public bint has_refused
    cdef readonly bint is_unconfirmed
    cdef readonly Ranges ranges
    cdef public LockTable table
    cdef public WindowMemory memory
    cdef readonly Peer peer
    cdef readonly object awaited
    cdef readonly Shape sent_shape
    cdef readonly Operation lock_request
    cdef public Operation post

    cpdef bint is_idle(self) except -1


@cython.final
cdef class Origin:
    cdef Shape shape
    cdef Access access
    cdef int64_t taken
    cdef Buffer stash


@cython.final
cdef class Window:
    cdef readonly Scope scope
    cdef readonly int64_t context
    cdef readonly list targets, notes
    cdef readonly Target own
    cdef readonly bint is_dynamic
    cdef readonly dict origins, busy
    cdef public int locked_at

    @cython.locals(packet=Packet)
    cdef Packet packet(self, int kind, int64_t number, int64_t tag, int64_t size, int64_t signature)


cdef Packet load(Packet packet, Buffer payload, int64_t length, bint must_copy)
@cython.locals(detail=int64_t, signature=int64_t)
cdef int64_t signature_of(Access access, bint wants_answer) except -1
