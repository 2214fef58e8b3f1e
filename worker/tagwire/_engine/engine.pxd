cimport cython
from libc.stdint cimport int64_t

cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet
from tagwire._native.metrics cimport Metrics
from tagwire._engine.failures cimport Failures
from tagwire._engine.mismatches cimport Mismatches
from tagwire._engine.one_sided cimport OneSided
from tagwire._engine.operation cimport Completions, Message, Operation, Scope
from tagwire._engine.peers cimport Peer, Peers, Connector
from tagwire._engine.receiving cimport Receiver
from tagwire._engine.sending cimport Sender
from tagwire._engine.wheel cimport TimerWheel


@cython.final
cdef class Engine:
    cdef readonly int rank, size
    cdef int64_t budget
    cdef tuple own_budgets
    cdef readonly TimerWheel wheel
    cdef readonly Metrics metrics
    cdef readonly Completions completions
    cdef readonly Peers peers
    cdef readonly Sender sender
    cdef readonly Receiver receiver
    cdef readonly Failures failures
    cdef readonly Mismatches mismatches
    cdef readonly OneSided one_sided
    cdef readonly list window_users
    cdef readonly bint leaving
    cdef readonly Operation finished

    cpdef void grow(self, int size)
    cpdef void add_world(self, int first, int end, int crowd)
    @cython.locals(message=Message)
    cpdef void remove_world(self, int first)
    @cython.locals(send=Operation, is_closed=bint)
    cpdef Operation send(
        self, Scope scope, Peer peer, int64_t context, int64_t tag, int64_t signature, Buffer data, int mode, int64_t now,
        int64_t label=*,
    )
    cpdef void receive(self, Operation receive, int64_t now)
    cpdef bint try_receive(self, Operation receive, int64_t now) except -1
    cpdef void receive_claimed(self, Message message, Operation receive)
    cpdef bint cancel(self, Operation operation) except -1
    cpdef void handle(self, int source, Packet packet, int64_t now)
    cpdef void begin_leaving(self)
    @cython.locals(peer=Peer, user=Operation)
    cpdef bint drained(self) except -1
    cpdef int64_t next_deadline(self) noexcept
    @cython.locals(message=Message)
    cdef bint _dispatch(self, Peer peer, Packet packet, int64_t now) except -1
    cdef void _tell_of_leaving(self, Peer peer)
