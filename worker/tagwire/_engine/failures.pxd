cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._engine.operation cimport Completions, Message, Operation, Scope
from tagwire._engine.peers cimport Peer, Peers
from tagwire._engine.receiving cimport Receiver
from tagwire._engine.sending cimport Sender
from tagwire._engine.wheel cimport Timer, TimerWheel


@cython.final
cdef class Failures:
    cdef Peers peers
    cdef Sender sender
    cdef Receiver receiver
    cdef Completions completions
    cdef TimerWheel wheel
    cdef readonly dict closed
    cdef readonly list dead, scopes
    cdef Py_ssize_t scopes_at_last_count
    cdef readonly bint any

    cpdef void open_scope(self, Scope scope, int64_t now)
    cpdef bint rejects(self, Operation operation) except -1
    cpdef bint dooms(self, Operation receive) except -1
    cdef void refuse(self, Message message)
    cpdef void peer_left(self, Peer peer)
    @cython.locals(receive=Operation)
    cpdef void peer_died(self, Peer peer, int64_t now)
    cpdef void revoke(self, int64_t context)
    cpdef bint is_revoked(self, int64_t context) except -1
    @cython.locals(receive=Operation, message=Message)
    cdef void close(self, int64_t context, int culprit)
    @cython.locals(send=Operation)
    cdef void end_unanswerable(self, Peer peer)
    @cython.locals(message=Message)
    cdef void _lose(self, Peer peer)
    cdef void _tell_scope(self, Scope scope, int rank, int64_t now)
    cdef int _failure(self, int culprit) except -1


cdef class _Closing(Timer):
    cdef Failures failures
    cdef int64_t context
    cdef int culprit

    cpdef void expire(self, int64_t now)
