cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.credit cimport Account
from tagwire._engine.operation cimport Message, Operation


cdef class Connection:
    cdef public int transport
    cdef public int64_t speculative_limit, single_copy_from, queued

    cpdef void prepare(self)
    cpdef void send(self, Packet packet)
    cpdef bint delivered(self) except -1
    cpdef void hurry(self)
    cpdef void close(self)
    cpdef Buffer describe(self, Buffer buffer)
    cpdef bint copy(self, Buffer local, Buffer description, int64_t offset, int64_t length, bint outwards) except -1
    cpdef bint can_share_copy(self, int64_t nbytes) except -1
    cpdef bint can_copy(self) except -1
    cpdef int process(self) except -1
    cpdef bint fetch(self, Buffer local, Buffer description, int64_t number, int64_t length) except -1
    cpdef bint will_fetch(self, int64_t number) except -1
    cpdef void recall(self, int64_t number)


cdef class Closed(Connection):
    cpdef void send(self, Packet packet)
    cpdef bint delivered(self) except -1


cdef class Connector:
    cpdef Connection connection_to(self, int rank)


@cython.final
cdef class Peer:
    cdef readonly int rank, state
    cdef readonly Connection connection
    cdef readonly Account user, internal
    cdef Metrics metrics
    cdef bint told_of_leaving
    cdef readonly int64_t messages, last_announced, held_count, lent_bytes, recall_at, recall_by, run_ahead
    cdef readonly tuple held, unfunded
    cdef readonly dict unanswered, loans, arriving, fundable

    cdef Account account(self, int64_t context)
    cdef void send(self, Packet packet)
    cdef void tell(self, int kind, int64_t number, int64_t tag, int64_t size)
    @cython.locals(packet=Packet)
    cdef Packet packet(self, int kind, int64_t number, int64_t tag, int64_t size)
    cdef void pay(self, Account account)


@cython.final
cdef class Peers:
    cdef readonly int rank
    cdef Connector connector
    cdef Metrics metrics
    cdef tuple unlimited
    cdef readonly list table, known
    cdef readonly dict worlds, wishes

    @cython.locals(peer=Peer)
    cpdef Peer get(self, int rank)
    @cython.locals(peer=Peer)
    cdef Peer _add(self, int rank)
    cdef tuple _budgets_of(self, int rank)
    @cython.locals(peer=Peer, account=Account)
    cdef void forget_ended(self, set senders)
    @cython.locals(starved=Account)
    cdef void release(self, Peer peer, int64_t context, int64_t nbytes)
    @cython.locals(account=Account)
    cpdef void pay_wishes(self)
