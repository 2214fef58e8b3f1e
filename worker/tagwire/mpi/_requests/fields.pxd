from tagwire._engine.operation cimport Operation


cdef class RequestFields:
    cdef public object _state_, _ending_, _comm_
    cdef public Operation _operation_
    cdef public bint _simple_


cpdef RequestFields request_for(object comm, Operation operation, object ending=*)
