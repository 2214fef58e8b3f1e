cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._engine.peers cimport Peer
cimport tagwire._native.headers as headers

cdef int64_t NEVER, LOAN_NS, BYTES_PER_NS, LONGEST_EXTENSION_NS


@cython.final
cdef class Loans:
    cdef dict borrowers
    cdef readonly int64_t earliest

    cdef void add(self, Peer peer, Operation send, int64_t now)
    cdef void renew(self, Peer peer, int64_t now) noexcept
    cdef void remove(self, Peer peer, Operation send)
    @cython.locals(peer=Peer, oldest=Operation)
    cdef list overdue(self, int64_t now)
    cdef void recall(self, Peer peer, Operation send)
