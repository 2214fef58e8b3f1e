from libc.stdint cimport int64_t, uint64_t

cpdef enum:  # The fields of a type signature. contents.pyi documents them.
    ELEMENT = 0x3F
    ORDER = 0xC0
    C_ORDER = 0x40
    FORTRAN_ORDER = 0x80
    SHAPE_SHIFT = 8
    BITS = 23
    SIGNATURE = 0x7F_FFFF

cpdef enum:  # The elements that are no kind of number.
    ANYTHING = 0
    MIXED = 1
    PICKLE = 2

cdef struct Sequence:
    int element
    int64_t count
    uint64_t digest, power

cpdef bint conflict(int expected, int found) noexcept
cpdef int without_shape(int signature) noexcept
cdef int element_of(str kind, int64_t size) noexcept
cdef int element_in(const Py_buffer* view) noexcept
cdef int arrangement_of(const Py_buffer* view, int order) noexcept
cdef Sequence extended(Sequence head, Sequence part, int64_t repeats) noexcept
cdef int signature_of(Sequence sequence) noexcept
cdef bint is_view_of(int stated, int stored) noexcept
