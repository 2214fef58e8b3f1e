# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False
"""The fields of the objects that a program holds, in the layout that C code expects. handles.pyi has the functions."""

from cpython.buffer cimport PyBuffer_FillInfo, PyObject_GetBuffer
from cpython.object cimport PyTypeObject

cimport tagwire._native.states as states

cdef extern from "Python.h":
    """
    #define new_of_base(base, cls, arguments) ((base)->tp_new((PyTypeObject*)(cls), arguments, NULL))
    """
    object new_of_base(PyTypeObject* base, object cls, tuple arguments)


cdef class HandleFields:
    def __bool__(self):
        return self._state_ is not None


cdef class ExportingHandle(HandleFields):
    def __getbuffer__(self, Py_buffer* buffer, int flags):
        """NumPy gives the view back at once and keeps only the handle, so that must keep the memory."""
        self._exported_ = self.tomemory()
        self._exported_._owner = None
        PyObject_GetBuffer(self._exported_, buffer, flags)


cdef HandleFields allocate(object cls, object state):
    cdef HandleFields handle = <HandleFields>new_of_base(<PyTypeObject*>HandleFields, cls, ())
    handle._state_ = state
    return handle


cpdef void refer(HandleFields handle, object state, int number=0):
    handle.ob_mpi, handle._state_ = number, state


cpdef void make_constant(HandleFields handle) noexcept:
    handle.flags = 1


cpdef bint is_constant(HandleFields handle) noexcept:
    return handle.flags


cdef int refuse(object value, str expected) except -1:
    raise TypeError(f"expected {expected}, not {type(value).__name__}")


cdef class StatusFields:
    """StatusFields(status=None)\n--\n\n"""

    def __cinit__(self, status=None):
        self.ob_mpi.source, self.ob_mpi.tag = states.ANY_SOURCE, states.ANY_TAG
        if status_of(status) is not None:
            self.ob_mpi = (<StatusFields>status).ob_mpi

    @property
    def source(self):
        """The rank that sent the message."""
        return self.ob_mpi.source

    @source.setter
    def source(self, int source):
        self.ob_mpi.source = source

    @property
    def tag(self):
        """The message's tag."""
        return self.ob_mpi.tag

    @tag.setter
    def tag(self, int tag):
        self.ob_mpi.tag = tag

    @property
    def error(self):
        """The error code, which the calls that complete several requests set."""
        return self.ob_mpi.error

    @error.setter
    def error(self, int error):
        self.ob_mpi.error = error

    @property
    def count(self):
        """The message's size in bytes."""
        return <int64_t>(self.ob_mpi.count_hi_and_cancelled >> 1) << 32 | self.ob_mpi.count_lo

    @count.setter
    def count(self, int64_t nbytes):
        fill(self, self.ob_mpi.source, self.ob_mpi.tag, nbytes, self.ob_mpi.count_hi_and_cancelled & 1)

    @property
    def cancelled(self):
        """Whether the request was cancelled."""
        return <bint>(self.ob_mpi.count_hi_and_cancelled & 1)

    @cancelled.setter
    def cancelled(self, bint cancelled):
        self.ob_mpi.count_hi_and_cancelled = self.ob_mpi.count_hi_and_cancelled & ~1 | cancelled


cpdef void fill(StatusFields status, int source, int tag, int64_t nbytes, bint cancelled) noexcept:
    status.ob_mpi.source, status.ob_mpi.tag, status.ob_mpi.count_lo = source, tag, <uint32_t>nbytes
    status.ob_mpi.count_hi_and_cancelled = <int>(nbytes >> 32 << 1) | cancelled


cdef class StatusMemory:
    cdef StatusFields status

    def __cinit__(self, StatusFields status not None):
        self.status = status

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, &self.status.ob_mpi, sizeof(Status), False, flags)
