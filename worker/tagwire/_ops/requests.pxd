cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.mistakes as mistakes
cimport tagwire._checks.usage as usage
from tagwire._collectives.execution cimport Execution
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
cimport tagwire._native.handles as handles
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.handles cimport HandleFields, StatusFields
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
cimport tagwire._progress.waiting as waiting
from tagwire._progress.communicator cimport Communicator


@cython.freelist(64)
cdef class RequestState:
    cdef public Communicator comm
    cdef public Operation operation, receive, send
    cdef int opened_at
    cdef bint must_be_completed
    cdef int64_t since
    cdef public Codec codec
    cdef public object owner
    cdef public bint is_persistent, has_effects

    cpdef void start(self) except *
    cpdef void settle(self) except *
    cpdef void describe(self, StatusFields status) except *
    cpdef object value(self)
    cpdef void cancel(self) except *
    cpdef void dispose(self) except *


cdef class PersistentSend(RequestState):
    cdef Buffer data
    cdef int dest, mode
    cdef int64_t tag

    cpdef void start(self) except *


cdef class PersistentReceive(RequestState):
    cdef Buffer room
    cdef int source
    cdef int64_t tag

    cpdef void start(self) except *


cdef class PersistentCollective(RequestState):
    cdef Execution original, execution
    cdef Operation latest

    cpdef void start(self) except *


@cython.locals(state=PersistentCollective)
cdef RequestState persistent_collective(Communicator comm, owner, Execution execution)
@cython.locals(state=RequestState)
cpdef RequestState create(Communicator comm, owner, Operation operation, Operation receive, Codec codec)
@cython.locals(state=PersistentSend)
cdef RequestState persistent_send(Communicator comm, owner, Buffer data, int dest, int64_t tag, int mode)
@cython.locals(state=PersistentReceive)
cdef RequestState persistent_receive(Communicator comm, owner, Buffer room, int source, int64_t tag)
cpdef void note_start(RequestState state) except *
@cython.locals(each=Operation)
cdef void _note_end(RequestState state, bint has_ended) except *
cdef RequestState start_exchange(
    Communicator comm, owner, Buffer data, int dest, int64_t sendtag, Buffer room, int source, int64_t recvtag
)
@cython.locals(state=RequestState)
cdef void start_all(list requests, str call) except *
cdef RequestState state_of(request)
cdef Operation operation_of(request)
cdef bint is_done(request, str call) except -1
cdef bint all_done(list requests, str call) except -1
cdef Py_ssize_t first_done(list requests, str call) except? -1
@cython.locals(index=Py_ssize_t)
cdef list some_done(list requests, str call)
@cython.locals(index=Py_ssize_t, found=Py_ssize_t)
cdef Py_ssize_t _scan(list requests) except? -1
cdef list _unfinished(list requests)
cdef void report(request, StatusFields status) except *
cdef object finish(request, StatusFields status, bint loads)
@cython.locals(index=Py_ssize_t, status=StatusFields, values=list)
cdef list finish_each(list requests, list statuses, bint loads)
cdef void _prepare(RequestState state, bint loads) except *
cdef object _conclude(request, StatusFields status, bint loads)
cdef void _retire(request, RequestState state) except *
