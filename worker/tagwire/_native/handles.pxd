from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport INT64_MAX, int64_t, uint32_t

cdef extern from "Python.h":
    ctypedef struct OrderedType "PyTypeObject":
        PyObject* tp_mro

# These two classes begin as mpi4py's do, since extensions that were compiled against it read `ob_mpi` there. A class
# with C-level methods would have its table of them in that place, so neither these nor their subclasses may have any.


cdef class HandleFields:
    cdef int ob_mpi  # 0 until the object has been given a number.
    cdef unsigned flags  # 1 for an object of the MPI module itself.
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
cpdef void make_constant(HandleFields handle) noexcept
cpdef bint is_constant(HandleFields handle) noexcept
cdef int refuse(object value, str expected) except -1
cpdef void fill(StatusFields status, int source, int tag, int64_t nbytes, bint cancelled) noexcept


cdef inline bint is_handle(object value) noexcept:
    """`isinstance` would pass every mixin of a class first, and this base comes near the end."""
    cdef PyObject* order = (<OrderedType*>Py_TYPE(value)).tp_mro
    for index in range(PyTuple_GET_SIZE(<object>order) - 2, -1, -1):
        if PyTuple_GET_ITEM(<object>order, index) == <PyObject*>HandleFields:
            return True
    return False


cdef inline object state_of(object handle):
    return (<HandleFields>handle)._state_ if is_handle(handle) else NotImplemented


cdef inline StatusFields status_of(object status):
    if status is not None and not isinstance(status, StatusFields):
        refuse(status, "an MPI.Status or None")
    return <StatusFields>status


cdef inline int64_t saturated(object number) except? -1:
    cdef int overflow
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return overflow * INT64_MAX if overflow else value
