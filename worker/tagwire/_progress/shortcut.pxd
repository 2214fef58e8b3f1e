from libc.stdint cimport int64_t

from tagwire._native.headers cimport PacketHeader
from tagwire._engine.peers cimport Peer
from tagwire._progress.communicator cimport Communicator

cdef enum:
    ANY = -1


cdef struct Envelope:
    int source
    int64_t tag
    int64_t nbytes
    bint is_object

cdef struct Arrival:
    PacketHeader* header
    char* payload
    int64_t waited


cdef bint send_direct(
    Communicator comm, int64_t signature, const char* data, Py_ssize_t nbytes, int64_t dest, int64_t tag, int flags
) except -1
cdef Peer await_direct(Communicator comm, int64_t signature, int64_t source, int64_t tag, Arrival* arrival)
cdef int take_direct(Communicator comm, Peer peer, int source, Arrival* arrival, Envelope* envelope) except -1
cdef bint receive_direct(
    Communicator comm, int64_t signature, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1
