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
    cdef unsigned flags  # Always 0, since C takes a file's handle for a pointer, of which this is the upper half.
    cdef object __weakref__
    cdef object ob_buf
    cdef object state
    cdef int known  # The number that `state` goes with. If `ob_mpi` differs, C code has written another.
    cdef bint is_constant, is_listed


cdef struct Status:  # MPICH's MPI_Status
    uint32_t count_lo
    int count_hi_and_cancelled
    int source, tag, error


cdef class StatusFields:
    cdef Status ob_mpi
    cdef unsigned flags
    cdef object __weakref__


cdef HandleFields allocate(object cls, object state)
cpdef HandleFields copy_of(object cls, HandleFields handle)
cpdef void refer(HandleFields handle, object state) except *
cpdef void share(HandleFields handle, HandleFields other) except *
cpdef void release(HandleFields handle) except *
cpdef int number_of(HandleFields handle) except? -1
cpdef HandleFields find(int number)
cpdef HandleFields constant_for(object state)
cdef void follow(HandleFields handle) noexcept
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
    if not is_handle(handle):
        return NotImplemented
    if (<HandleFields>handle).ob_mpi != (<HandleFields>handle).known:
        follow(<HandleFields>handle)
    return (<HandleFields>handle).state


cdef inline StatusFields status_of(object status):
    if status is not None and not isinstance(status, StatusFields):
        refuse(status, "an MPI.Status or None")
    return <StatusFields>status


cdef inline int64_t saturated(object number) except? -1:
    cdef int overflow
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return overflow * INT64_MAX if overflow else value
