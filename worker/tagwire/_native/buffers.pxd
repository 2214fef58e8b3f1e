cdef extern from "<sys/uio.h>" nogil:
    cdef struct iovec:
        void* iov_base
        size_t iov_len


cdef class Buffer:
    cdef char* address
    cdef readonly Py_ssize_t nbytes
    cdef size_t owned

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil
    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil
    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil
    cpdef void copy_from(self, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept
    cpdef Py_ssize_t contiguous_from(self, Py_ssize_t offset) noexcept
    cpdef Buffer copy(self, Py_ssize_t start, Py_ssize_t length)
    cpdef void commit(self, Py_ssize_t length) noexcept


cdef class Exported(Buffer):
    cdef Py_buffer view


cdef class Vector(Buffer):
    cdef list parts
    cdef iovec* pieces
    cdef Py_ssize_t count, cursor, cursor_offset


cpdef Buffer choose(object data, bint writable)
cdef int export(object data, Py_buffer* view, bint writable) except -1
