cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport TypeState
from tagwire._native.buffers cimport Exported


@cython.final
cdef class Region(Exported):
    cdef readonly int64_t count
    cdef readonly TypeState datatype
    cdef readonly bint is_absolute
    cdef str code

    cpdef str type_code(self)
    cpdef int letter(self) noexcept
    cdef Region share(self)
    cdef int64_t room_after(self, holder) except -1
    cpdef Region select(self, holder, int64_t start, int64_t unit, int64_t count, TypeState datatype, bint writable)
    cdef int select_by_layout(self, holder, int64_t start, int64_t unit, bint writable) except -1
    cdef int keep(self, owner, bint readonly) except -1


cpdef Region memory_of(holder, bint writable, refusal=*)
cdef Region all_memory()
cpdef object bytes_of(holder, bint writable=*)
