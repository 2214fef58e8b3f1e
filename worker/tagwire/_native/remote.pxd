from tagwire._native.buffers cimport Buffer
from tagwire._native.rings cimport ControlBlock, Ring


cdef class RemoteMemory:
    cdef Ring ring
    cdef int verdict

    cpdef Buffer describe(self, Buffer buffer)
    cpdef bint reachable(self) noexcept
    cpdef bint copy(self, Buffer local, Buffer description, Py_ssize_t offset, Py_ssize_t length, bint outwards) except -1

cdef void withdraw_descriptions() noexcept
