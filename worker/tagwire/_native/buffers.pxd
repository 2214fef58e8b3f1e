from tagwire._native.allocator cimport iovec
from tagwire._native.strides cimport Loop, Program


cdef class Buffer:
    cdef char* address  # NULL unless the bytes are one run.
    cdef readonly Py_ssize_t nbytes
    cdef readonly bint strided  # Some of its bytes can be reached only through `read` and `write`.
    cdef readonly int signature  # Its type signature.
    cdef size_t owned
    cdef void* slices  # The first of the live Slices of it.

    cdef iovec piece_at(self, Py_ssize_t offset) noexcept nogil
    cdef void read(self, Py_ssize_t offset, char* target, Py_ssize_t length) noexcept nogil
    cdef void write(self, Py_ssize_t offset, const char* source, Py_ssize_t length) noexcept nogil
    cpdef void copy_from(self, Py_ssize_t offset, Buffer source, Py_ssize_t start, Py_ssize_t length) noexcept
    cpdef Py_ssize_t contiguous_from(self, Py_ssize_t offset) noexcept
    cpdef Buffer copy(self, Py_ssize_t start, Py_ssize_t length)
    cpdef bytes digest(self)
    cdef void relocate(self) except *

cdef class Exported(Buffer):
    cdef Py_buffer view
    # If it is strided: the loop over its items, where that counts from, and how much of it comes before this buffer.
    cdef Program program
    cdef Loop items
    cdef char* origin
    cdef Py_ssize_t skip

    cdef void point_to(self, char* origin, Program program, Loop items) noexcept
    cdef void clear(self) noexcept
    cdef void refer_to(self, Exported whole) noexcept
    cpdef Exported window(self, Py_ssize_t start, Py_ssize_t length)

cdef class Slice(Buffer):
    cdef Buffer whole
    cdef Py_ssize_t skip
    cdef void* before
    cdef void* after

cdef class Vector(Buffer):
    cdef list parts
    cdef void** members  # The parts that are not empty.
    cdef iovec* pieces
    cdef Py_ssize_t count, cursor, cursor_offset

    cdef Py_ssize_t seek(self, Py_ssize_t offset) noexcept nogil
    cdef iovec* table(self) noexcept

cpdef Buffer buffer_of(object data, bint writable)
cpdef Slice slice_of(Buffer whole, Py_ssize_t start, Py_ssize_t length)
cpdef Buffer part_of(Buffer whole, Py_ssize_t start, Py_ssize_t length)
cpdef int signature_in(memory) noexcept
cdef bint get_plain_view(object data, Py_buffer* view) noexcept
cdef int get_view(object data, Py_buffer* view) except -1
cdef bint may_hold_objects(const Py_buffer* view) noexcept

cdef struct Deferred:
    Py_buffer view
    Deferred* next

cdef unsigned long deferring_thread
cdef Deferred* deferred
cdef void release_deferred() noexcept
