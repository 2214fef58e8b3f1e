from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._progress.communicator cimport Communicator


cdef class Message:
    cdef readonly object data
    cdef readonly int source
    cdef readonly int64_t tag, nbytes


cdef class Request:
    cdef Communicator comm
    cdef Operation operation
    cdef object into
    cdef Message message
    cdef object __weakref__

    cdef Message result(self)


cdef Message new_message(object data, int source, int64_t tag, int64_t nbytes)
cdef Request new_request(Communicator comm, Operation operation, object into)
