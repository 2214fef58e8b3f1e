from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._native.rings cimport Inbox, Ring


cdef class RemoteMemory:
    cdef Inbox inbox
    cdef Ring outgoing, incoming
    cdef int verdict

    cpdef Buffer describe(self, Buffer buffer)
    cpdef bint reachable(self) noexcept
    cpdef int process(self) noexcept
    cpdef bint copy(self, Buffer local, Buffer description, Py_ssize_t offset, Py_ssize_t length, bint outwards) except -1
    cpdef bint fetch(self, Buffer local, Buffer description, int64_t number, Py_ssize_t length) except -1
    cpdef bint is_fetching(self, int64_t number) noexcept
    cpdef void recall(self, int64_t number) noexcept

cdef void withdraw_descriptions(Inbox inbox) noexcept
cdef bint copy_at(int pid, char* own, char* other, Py_ssize_t length, bint outwards) noexcept nogil
