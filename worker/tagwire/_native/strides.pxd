from libc.stdint cimport int64_t

cdef struct Body

cdef struct Loop:  # `repeats` times `nbytes`, which lie `stride` apart in memory and follow each other when packed.
    int64_t offset, packed_offset, repeats, stride, nbytes
    const Body* body  # Where each repeat's bytes lie, or NULL if they are one run.

cdef struct Body:
    Loop* loops
    int64_t count, size
    int64_t low, high  # The bounds of its bytes in memory.


cdef class Program:
    cdef Body body
    cdef int64_t capacity
    cdef list parts

    cdef Loop repeated(self, int64_t offset, int64_t repeats, int64_t stride) noexcept
    cdef int add(self, int64_t offset, int64_t repeats, int64_t stride, Program part) except -1
    cdef int add_run(self, int64_t offset, int64_t nbytes) except -1
    cdef int append(self, Loop loop) except -1


cdef inline int64_t lowest(const Loop* loop) noexcept nogil:
    return loop.offset + min((loop.repeats - 1) * loop.stride, 0) + (loop.body.low if loop.body else 0)


cdef inline int64_t highest(const Loop* loop) noexcept nogil:
    return loop.offset + max((loop.repeats - 1) * loop.stride, 0) + (loop.body.high if loop.body else loop.nbytes)


cdef inline const Loop* loop_with(const Body* body, int64_t packed_offset) noexcept nogil:
    cdef int64_t low = 0, high = body.count, middle
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if body.loops[middle].packed_offset <= packed_offset else (low, middle)
    return &body.loops[low]


cdef bint absorbs(Loop* last, const Loop* loop) noexcept nogil
cdef void copy_loop(const Loop* loop, char* origin, int64_t skip, char* packed, int64_t length, bint unpack) noexcept nogil
