cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Completions, Operation
from tagwire._engine.peers cimport Peer, Peers
cimport tagwire._engine.serving as serving
from tagwire._engine.serving cimport Server
cimport tagwire._engine.windows as windows
from tagwire._engine.windows cimport Target, Window
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers
from tagwire._native.headers cimport Packet
cimport tagwire._native.locks as locks
cimport tagwire._native.metrics as metrics
from tagwire._native.metrics cimport Metrics
cimport tagwire._native.states as states
cimport tagwire._native.windows as actions
from tagwire._native.windows cimport Access

cdef int64_t REQUEST_BYTES


@cython.final
cdef class OneSided:
    cdef Peers peers
    cdef Completions completions
    cdef Metrics metrics
    cdef Operation finished
    cdef Server server
    cdef readonly dict windows, queued
    cdef readonly int64_t requests

    cpdef void open(self, Window window)
    cpdef void close(self, Window window)
    @cython.locals(fetched=int64_t, sent=int64_t, kind=int, operation=Operation)
    cpdef Operation access(self, Window window, Target target, Access access, bint prefers_request)
    cpdef void describe(self, Window window, Target target, int what, Buffer description)
    cpdef Operation flush(self, Window window, Target target, bint is_local)
    @cython.locals(target=Target)
    cpdef bint has_only_rings_to_wait_for(self, Window window) except -1
    @cython.locals(target=Target)
    cpdef void confirm_all(self, Window window)
    cpdef Operation inquire(self, Window window, Target target, int64_t address)
    @cython.locals(verdict=int, operation=Operation)
    cpdef Operation lock(self, Window window, Target target, int mode, bint may_queue)
    @cython.locals(window=Window, target=Target, index=int)
    cpdef void audit(self)
    cpdef bint can_unlock(self, Target target) except -1
    cpdef void unlock(self, Window window, Target target)
    @cython.locals(window=Window, target=Target, index=int)
    cdef bint handle(self, Peer peer, Packet packet) except -1
    @cython.locals(window=Window, target=Target, index=int)
    cdef void lose(self, Peer peer)
    @cython.locals(window=Window, target=Target)
    cpdef list users(self)
    @cython.locals(operation=Operation)
    cdef bint _on_answer(self, Target target, Packet packet) except -1
    @cython.locals(operation=Operation)
    cdef void _on_verdict(self, Window window, Target target, int verdict)
    cdef Peer _peer(self, Target target)
    @cython.locals(operation=Operation)
    cdef Operation _operation(self, Window window, Target target, int kind)
    cdef Operation _await_answer(self, Window window, Target target)
    cdef Operation _lost(self, Window window, Target target, int kind)
