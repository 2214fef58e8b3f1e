cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.mistakes as mistakes
cimport tagwire._checks.usage as usage
from tagwire._engine.operation cimport Operation
cimport tagwire._native.states as states
cimport tagwire._ops.receives as receives
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
cimport tagwire._progress.waiting as waiting
from tagwire._progress.communicator cimport Communicator


@cython.final
@cython.freelist(8)
cdef class Message:
    cdef readonly object data
    cdef readonly int source
    cdef readonly int64_t tag, nbytes


@cython.final
cdef class Request:
    cdef Communicator _core
    cdef Operation _operation
    cdef object _into
    cdef Message _message
    cdef int _opened_at
    cdef int64_t _since
    cdef object __weakref__

    cdef void _close(self) except *
    cdef void _note_end(self) except *
    cdef Message _result(self)


@cython.locals(message=Message)
cdef Message message_of(Communicator core, Operation receive, object into)
@cython.locals(request=Request)
cdef Request request_for(Communicator core, Operation operation, object into, str call)
cdef void _enter(str call, bint ends_by_timing) noexcept
@cython.locals(request=Request)
cdef list _operations_of(list requests)
cdef object _timed_out(str what, Request request)
cdef Message _result_of(Request request)
cdef void _note_end_of(Request request) except *
