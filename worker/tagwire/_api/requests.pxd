cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
cimport tagwire._native.states as states
cimport tagwire._ops.receives as receives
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
    cdef object __weakref__

    cdef Message _result(self)


@cython.locals(message=Message)
cdef Message message_of(Communicator core, Operation receive, object into)
@cython.locals(request=Request)
cdef Request request_for(Communicator core, Operation operation, object into)
@cython.locals(request=Request)
cdef list _operations_of(list requests)
cdef object _timed_out(str what, Request request)
cdef Message _result_of(Request request)
