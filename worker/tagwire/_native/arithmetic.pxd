from tagwire._native.buffers cimport Buffer


cdef class Kernel:
    cdef int operation, item

    cdef void accumulate(self, Buffer total, Buffer operand) noexcept
