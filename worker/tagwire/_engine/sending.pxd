cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.credit cimport Account
from tagwire._engine.loans cimport Loans
from tagwire._engine.operation cimport Completions, Operation
from tagwire._engine.peers cimport Peer, Peers

cdef int64_t SENT_ALONG_IN_COLLECTIVES, RUN_AHEAD, PACED_FROM


@cython.final
cdef class Sender:
    cdef Peers peers
    cdef Completions completions
    cdef Metrics metrics
    cdef readonly int64_t eager_limit
    cdef readonly Loans loans
    cdef readonly list unreceived
    cdef public list trace
    cdef readonly int64_t departures
    cdef int64_t latest[160]

    cdef bint send_inline(
        self, Peer peer, int64_t context, int64_t tag, int64_t signature, int64_t label, Buffer data, bint is_object,
        int64_t now,
    ) except -1
    cdef bint fits_inline(self, Peer peer, Account account, int64_t context, Buffer data) except -1
    cdef void send(self, Peer peer, Operation send, int64_t now)
    @cython.locals(send=Operation)
    cpdef bint recall_overdue(self, int64_t now) except -1
    cdef bint is_eager(self, Peer peer, int64_t context, int64_t nbytes) noexcept
    @cython.locals(place=int64_t)
    cdef int64_t count_departure(
        self, Peer peer, int protocol, int64_t context, int64_t tag, int64_t label, int64_t nbytes
    ) noexcept
    cdef bint cancel(self, Operation send) except -1
    cdef void on_credit(self, Peer peer, Packet packet, int64_t now)
    @cython.locals(send=Operation, description=Buffer)
    cdef bint on_clear_to_send(self, Peer peer, Packet packet, int64_t now) except -1
    @cython.locals(send=Operation)
    cdef void on_finish(self, Peer peer, Packet packet, int64_t now)
    @cython.locals(send=Operation)
    cdef void on_peer_leaving(self, Peer peer)
    cpdef list pending(self, Peer peer)
    cdef void end(self, Operation send, int failure, int culprit)
    @cython.locals(lends=bint, goes_along=bint, payload=Buffer)
    cdef void _depart(self, Peer peer, Operation send, int64_t now)
    cdef Packet _announce(
        self, Peer peer, int protocol, int64_t context, int64_t tag, int64_t signature, int64_t label, int64_t nbytes,
        bint is_object, int64_t now,
    )
    cdef bint _prefers_single_copy(self, Peer peer, int64_t context, Buffer data) except -1
    cdef bint _is_worth_speculating(self, Peer peer, int64_t context, int64_t nbytes) except -1
    cdef void _recall(self, Operation send)
    @cython.locals(send=Operation)
    cdef void _release_held(self, Peer peer, int lane, int64_t now)
    @cython.locals(send=Operation)
    cdef void _fund(self, Peer peer, int lane)
    cdef void _unhold(self, Peer peer, Operation send)
    cdef void _send_in_vain(self, Peer peer, Operation send)
    cdef void _count_handshake(self, Operation send, int64_t now) noexcept
