cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.peers cimport Peer, Peers
cimport tagwire._engine.windows as windows
from tagwire._engine.windows cimport Origin, Window
cimport tagwire._native.arithmetic as arithmetic
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers
from tagwire._native.headers cimport Packet
cimport tagwire._native.locks as locks
cimport tagwire._native.shapes as shapes
cimport tagwire._native.windows as actions
from tagwire._native.windows cimport Access

cdef int64_t COPIED_UP_TO, LONGEST_DESCRIPTION, MOST_NOTES


@cython.final
cdef class Server:
    cdef Peers peers

    @cython.locals(origin=Origin, start=int64_t, end=int64_t)
    cdef bint handle(self, Window window, Peer peer, int index, Packet packet) except -1
    @cython.locals(index=int, number=int64_t, verdict=int)
    cdef void announce(self, Window window, int target, int cause, list verdicts)
    cdef bint _on_description(self, Window window, int index, Origin origin, Packet packet) except -1
    cdef bint _on_access(self, Window window, Peer peer, Origin origin, Packet packet) except -1
    @cython.locals(length=int64_t)
    cdef bint _serve(self, Window window, Peer peer, Origin origin, Access access, Packet packet) except -1


@cython.locals(access=Access)
cdef Access _access_in(Packet packet, Origin origin)
@cython.locals(data=Buffer, joined=Buffer, length=int64_t)
cdef int64_t _take_items(Origin origin, Access access, Packet packet) except -2
