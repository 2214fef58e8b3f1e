from libc.stdint cimport uint32_t, uint64_t

from tagwire._native.buffers cimport Buffer

ctypedef int (*Send)(void* socket, const void* data, size_t length, int flags) noexcept nogil


cdef class Flusher:
    cdef Send send
    cdef int flags
    cdef void* socket
    cdef Buffer frame
    cdef uint64_t offered, sent
    cdef uint32_t asleep

    cdef void offer(self, void* socket, Buffer frame, size_t length) noexcept
    cdef bint withdraw(self) noexcept
    cdef void serve(self) noexcept nogil
