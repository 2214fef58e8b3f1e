cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.headers cimport Packet
from tagwire._engine.failures cimport Failures
from tagwire._engine.operation cimport Completions, Message, Operation, Scope
from tagwire._engine.peers cimport Peer, Peers
from tagwire._engine.receiving cimport Receiver
from tagwire._engine.sending cimport Sender

@cython.final
cdef class Mismatches:
    cdef Peers peers
    cdef Sender sender
    cdef Receiver receiver
    cdef Completions completions
    cdef Failures failures
    cdef dict abandoned, deserters
    cdef int64_t noted[3072]
    cdef set suspects, called_off
    cdef bint may_have_sized

    cpdef void abandon(self, Scope scope, int64_t tag, int failure, int reach=*)
    cdef bint on_abandon(self, Peer peer, Packet packet) except -1
    @cython.locals(place=int64_t)
    cdef bint differs(self, int64_t context, int64_t tag, int64_t signature) noexcept
    @cython.locals(scope=Scope)
    cdef void suspect(self, int64_t context, int64_t tag)
    cdef void on_signature(self, Packet packet)
    cdef bint dooms(self, Operation receive) except -1
    cdef void discard(self, Message message)
    @cython.locals(peer=Peer, send=Operation, message=Message)
    cdef list buffers_in_use(self, int64_t context, int64_t tag)
    @cython.locals(operation=Operation, peer=Peer, packet=Packet)
    cpdef void audit(self, int64_t now)
    @cython.locals(operation=Operation)
    cdef list _sized_operations(self)
    @cython.locals(message=Message)
    cdef void _stop_receiving(self, int64_t context, int64_t tag, int failure, int culprit)
    @cython.locals(receive=Operation)
    cdef void _fail_posted(self)
    @cython.locals(peer=Peer, packet=Packet)
    cdef void _tell_members(self, Scope scope, int kind, int64_t tag, int64_t size, int64_t number)
