cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.operation cimport Completions, Message, Operation
from tagwire._engine.peers cimport Peer, Peers


@cython.final
cdef class Transfers:
    cdef Peers peers
    cdef Completions completions
    cdef Metrics metrics
    cdef readonly list copies
    cdef readonly dict unmatched_loans
    cdef public list receipts

    cdef void deliver_inline(self, Peer peer, Packet packet, Operation receive)
    cdef bint fetch_unmatched(self) except -1
    cdef void begin(self, Peer peer, Message message, Operation receive)
    cdef void describe(self, Operation receive, Message message) noexcept
    @cython.locals(length=int64_t, target=Buffer)
    cdef bint on_fragment(self, Peer peer, Message message, Packet packet) except -1
    @cython.locals(message=Message, length=int64_t)
    cdef void make_copies(self)
    @cython.locals(peer=Peer, message=Message)
    cdef bint lets_others_write(self) except -1
    cdef void _fetch(self, Message message)
    cdef void _end_loan(self, Message message)
    cdef Buffer _target(self, Message message)
    cdef void _complete(self, Operation receive, int64_t signature, int64_t label, int64_t number)
    cdef void _compare_types(self, Operation receive)
    cdef void _provide_buffer(self, Operation receive)
    @cython.locals(description=Buffer)
    cdef void _request_data(self, Peer peer, Message message, int64_t length)
    cdef void _finish_if_whole(self, Peer peer, Message message)
