cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.spares as spares
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._engine.matching cimport Entry

cdef int64_t HASHED, PAIRED
cdef int PAIRED_BITS

cpdef int64_t signature_of_counts(list counts) except -1
cpdef int64_t signature_of_pair(int64_t first, int64_t second) except -1


@cython.final
cdef class Scope:
    cdef readonly int64_t context
    cdef readonly tuple members
    cdef readonly dict ranks
    cdef readonly int rank, first_group, first_local, local_size, first_peer, peer_count
    cdef readonly list failed
    cdef public int acknowledged
    cdef readonly dict odd_parts
    cdef object __weakref__

    @cython.locals(rank=int)
    cpdef bint is_peer(self, int member) except -1
    @cython.locals(place=int)
    cpdef int acknowledge_lost_peer(self) except -2


@cython.final
cdef class Operation(Entry):
    cdef public int kind, protocol, failure, culprit, site
    cdef public bint allocates, is_object, sync, out_of_credit, moving, done, cancelled, is_lent, compared, keeps_claim
    cdef public bint has_odd_type
    cdef public int64_t nbytes, capacity, number, found_signature, found_label
    cdef public Scope scope
    cdef public Buffer buffer
    cdef public Operation claim
    cdef public object result, usage
    cdef public list watchers


@cython.final
cdef class Message(Entry):
    cdef readonly int64_t nbytes, number, cursor, missing
    cdef readonly int protocol
    cdef readonly bint is_object, announced_only, fetched, is_shared, answered, settled
    cdef readonly Buffer stash, description
    cdef readonly object loaded
    cdef readonly Operation receive

    cdef bint holds_up_sender(self) noexcept


@cython.final
cdef class Completions:
    cdef readonly int64_t count
    cdef public list watched

    cpdef void finish(self, Operation operation)
    cpdef void fail(self, Operation operation, int failure, int culprit)
