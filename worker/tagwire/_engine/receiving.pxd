cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.credit cimport Account
from tagwire._engine.matching cimport PostedQueue, UnexpectedQueue
from tagwire._engine.operation cimport Completions, Message, Operation
from tagwire._engine.peers cimport Peer, Peers
from tagwire._engine.transfers cimport Transfers

cdef int64_t MESSAGE_BYTES, NODE_BYTES


@cython.final
cdef class Receiver:
    cdef int64_t room_for_indexes
    cdef readonly dict claimed
    cdef Peers peers
    cdef Completions completions
    cdef Metrics metrics
    cdef int64_t budget
    cdef readonly PostedQueue posted
    cdef readonly UnexpectedQueue unexpected
    cdef readonly Transfers transfers

    @cython.locals(message=Message)
    cpdef bint match(self, Operation receive, int64_t now) except -1
    cdef list receives(self)
    cdef list messages(self)
    cdef void post(self, Operation receive, int64_t now)
    cdef void withdraw(self, Operation receive)
    cdef bint on_announcement(self, Peer peer, Packet packet, int64_t now) except -1
    cdef bint fits_inline(self, Operation receive, Packet packet) noexcept
    @cython.locals(message=Message, stash=Buffer)
    cdef bint on_funding(self, Peer peer, Packet packet) except -1
    @cython.locals(message=Message)
    cdef Message read_envelope(self, Peer peer, Packet packet)
    @cython.locals(message=Message)
    cpdef Message put_back(self, Operation receive, Buffer data, bint claimed, int64_t now)
    cdef void drop(self, Message message)
    cdef void receive_claimed(self, Message message, Operation receive)
    cdef void count_match(self, Peer peer, int64_t context, int protocol, int64_t nbytes, int64_t credit_bytes)
    @cython.locals(receive=Operation)
    cdef Operation _find_posted(self, int64_t context, int source, int64_t tag)
    cdef void _place(self, Peer peer, Message message, Operation receive, int64_t now, bint oldest=*)
    cdef void _hand_over(self, Peer peer, Message message, Operation receive)
    cdef void _dequeue(self, Message message)
    cdef int64_t _credit_bytes(self, Message message) noexcept
    @cython.locals(nbytes=int64_t)
    cdef void _count_unexpected(self, Message message, int change) noexcept
