from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport INT64_MAX, int64_t, uint32_t

# These two classes begin as mpi4py's do, since extensions that were compiled against it read `ob_mpi` there. A class
# with C-level methods would have its table of them in that place, so neither these nor their subclasses may have any.


cdef class HandleFields:
    cdef int ob_mpi  # 0 until the object has been given a number.
    cdef unsigned flags
    cdef object __weakref__
    cdef readonly object _state_


cdef struct Status:  # MPICH's MPI_Status
    uint32_t count_lo
    int count_hi_and_cancelled
    int source, tag, error


cdef class StatusFields:
    cdef Status ob_mpi
    cdef unsigned flags
    cdef object __weakref__


cdef HandleFields allocate(object cls, object state)
cpdef void refer(HandleFields handle, object state, int number=*)
cdef int refuse(object value, str expected) except -1
cpdef void fill(StatusFields status, int source, int tag, int64_t nbytes, bint cancelled) noexcept


cdef inline object state_of(object handle):
    return (<HandleFields>handle)._state_ if isinstance(handle, HandleFields) else NotImplemented


cdef inline StatusFields status_of(object status):
    if status is not None and not isinstance(status, StatusFields):
        refuse(status, "an MPI.Status or None")
    return <StatusFields>status


cdef inline int64_t saturated(object number) except? -1:
    cdef int overflow
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return overflow * INT64_MAX if overflow else value
