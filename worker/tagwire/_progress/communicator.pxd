cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.usage as usage
from tagwire._engine.operation cimport Operation, Scope
from tagwire._engine.peers cimport Peer
cimport tagwire._native.buffers as buffers
cimport tagwire._native.headers as headers
cimport tagwire._native.metrics as metrics
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
cimport tagwire._progress.calls as calls
cimport tagwire._progress.spinning as spinning
cimport tagwire._progress.waiting as waiting
from tagwire._progress.loop cimport ProgressLoop
from tagwire._progress.teams cimport Routine, Team

cdef dict CODES
cdef int CODE_SHIFT, RECENT_COLLECTIVES


cdef class Communicator(Team):
    cdef readonly int64_t context
    cdef readonly tuple members
    cdef readonly Operation finished, no_process
    cdef public object name, outbox
    cdef ProgressLoop loop
    cdef object session
    cdef readonly Scope scope
    cdef Communicator partitioned
    cdef set running_tasks
    cdef int64_t collectives, agreements, signature, sent_number
    cdef int64_t recent[8]
    cdef Operation starting, checked, spare_checked
    cdef Routine blocking, starting_routine
    cdef object log
    cdef object interrupted
    cdef dict interrupted_sends
    cdef tuple interrupted_vote
    cdef object __weakref__

    cdef Communicator _make(self, int64_t parent, members, key, int first_group)
    cpdef Communicator for_partitions(self)
    @cython.locals(operation=Operation)
    cdef Operation operation(self, int kind, int peer, int64_t tag, bint internal)
    cdef Operation wanted(self, int kind, int source, int64_t tag, int64_t mask, bint internal)
    cdef Operation post_send(self, Buffer data, int dest, int64_t tag, int mode, int64_t signature, int64_t label)
    cdef void post(self, Operation receive, bint blocks, bint may_spin=*)
    cpdef Operation send_part(self, Buffer data, int dest, int64_t tag, int64_t signature, int64_t label, bint is_object)
    cpdef Operation receive_part(self, Buffer room, int source, int64_t tag, int64_t signature, int64_t label, bint is_awaited)
    @cython.locals(rank=int)
    cpdef int source_of(self, Operation operation) except -3
    cdef void refuse_if_revoked(self)
    @cython.locals(code=int64_t, kind=int64_t, tag=int64_t)
    cpdef int64_t begin_collective(self, str operation, int root=*, int64_t signature=*) except -1
    @cython.locals(routine=Routine)
    cdef void _check_collective(self, int64_t tag)
    cdef int64_t tag_of_collective(self, int64_t number) noexcept
    @cython.locals(result=Buffer)
    cdef tuple key_of(self, int64_t tag, int64_t signature)
    cpdef void note_odd_own_block(self, int64_t tag, int expected, int64_t label) except *
    cpdef object borrow(self, object payload)
    cpdef Operation start(self, object work)
    @cython.locals(peer=Peer, send=Operation)
    cpdef list unfinished_sends(self)
    cpdef bint is_revoked(self) except -1
