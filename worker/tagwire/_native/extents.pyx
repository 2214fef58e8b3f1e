"""Where a stream of bytes lies in a file. extents.pyi documents it.

Extents are programs of strided loops, as datatypes are, so a regular pattern costs the same however long it is. A
*flat* loop has no body.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from tagwire._native.strides cimport absorbs, highest, loop_with, lowest

cdef extern from * nogil:
    int trailing_zeros "__builtin_ctzll"(uint64_t value)

cdef uint64_t ALL = ~<uint64_t>0


@cython.final
@cython.no_gc
cdef class Extents:
    cpdef int64_t offset_of(self, int64_t position) noexcept:
        cdef const Loop* loop = &self.loop
        cdef int64_t offset = 0
        while self.nbytes:
            offset += loop.offset + position // loop.nbytes * loop.stride
            position %= loop.nbytes
            if loop.body == NULL:
                return offset + position
            loop = loop_with(loop.body, position)
            position -= loop.packed_offset
        return loop.offset

    cpdef int64_t position_of(self, int64_t offset) noexcept:
        cdef int64_t low = 0, high = min(self.nbytes, offset) if self.is_ordered else self.nbytes, middle
        while low < high:
            middle = low + (high - low) // 2
            low, high = (middle + 1, high) if self.offset_of(middle) < offset else (low, middle)
        return low

    cpdef Extents part(self, int64_t position, int64_t length):
        cdef Loop[LISTED_LOOPS] table
        cdef Body listed
        cdef Program program = Program.__new__(Program)
        while program.body.size < length:
            listed = list_extents(&self.loop, position + program.body.size, length - program.body.size, table)
            for index in range(listed.count):
                program.append(table[index])
        return extents_of(program, 0, 1, 0)

    cpdef Buffer encoded(self):
        cdef Buffer encoded = Buffer.__new__(Buffer, self.program.body.count * sizeof(Loop))
        memcpy(encoded.address, self.program.body.loops, encoded.nbytes)
        return encoded

    cpdef Exported over(self, Buffer memory, int64_t offset):
        check_within(self, offset, memory.nbytes)
        cdef Exported bytes_ = Exported.__new__(Exported)
        PyBuffer_FillInfo(&bytes_.view, (memory,), NULL, 0, False, 0)
        bytes_.point_to(memory.address - offset, self.program, self.loop)
        return bytes_


cdef int check_within(Extents extents, int64_t offset, int64_t nbytes) except -1:
    if extents.nbytes and not (extents.is_ordered and offset <= lowest(&extents.loop) < highest(&extents.loop) <= offset + nbytes):
        raise IndexError(f"the extents are not in order within the {nbytes} bytes from {offset} on")
    return 0


cdef Extents extents_of(Program program, int64_t offset, int64_t repeats, int64_t stride):
    cdef Extents made = Extents.__new__(Extents)
    made.program, made.is_ordered, made.loop.offset = program, True, offset
    if program.body.size:
        made.loop = program.repeated(offset, repeats, stride)
        made.nbytes = made.loop.repeats * made.loop.nbytes
        made.mean_extent = made.nbytes // count_extents(&made.loop, &made.is_ordered)
    return made


cdef int64_t count_extents(const Loop* loop, bint* is_ordered) noexcept:
    """Extents that touch may count as two. Also finds out whether each lies after the one before."""
    cdef const Body* body = loop.body
    cdef int64_t each = body == NULL
    for index in range(0 if body == NULL else body.count):
        each += count_extents(&body.loops[index], is_ordered)
        is_ordered[0] &= index == 0 or lowest(&body.loops[index]) >= highest(&body.loops[index - 1])
    is_ordered[0] &= loop.repeats == 1 or loop.stride >= (loop.nbytes if body == NULL else body.high - body.low)
    return each * loop.repeats


cpdef Extents tiled(Program tile, int64_t displacement, int64_t extent):
    cdef int64_t room = INT64_MAX - displacement - tile.body.high
    if room < 0 or not tile.body.size:
        return contiguous(displacement, 0)
    return extents_of(tile, displacement, max(room // max(extent, tile.body.size), 1), extent)


cpdef Extents contiguous(int64_t offset, int64_t nbytes):
    cdef Program program = Program.__new__(Program)
    if nbytes:
        program.add_run(0, nbytes)
    return extents_of(program, offset, 1, 0)


cpdef Extents decoded(Buffer encoded):
    cdef Program program = Program.__new__(Program)
    cdef Loop loop
    for index in range(encoded.nbytes // <Py_ssize_t>sizeof(Loop)):
        encoded.read(index * sizeof(Loop), <char*>&loop, sizeof(Loop))
        if loop.body != NULL or loop.nbytes < 1 or loop.repeats < 1:
            raise ValueError("these bytes are not a list of extents")
        program.append(loop)
    return extents_of(program, 0, 1, 0)


cdef Body list_extents(const Loop* loop, int64_t skip, int64_t length, Loop* table) noexcept nogil:
    """Flat loops over `length` packed bytes after `skip`, or over as many as fill a table of LISTED_LOOPS."""
    cdef Body listed = Body(table, 0, 0, 0, 0)
    list_loop(&listed, loop, 0, skip, length)
    return listed


cdef bint list_loop(Body* listed, const Loop* loop, int64_t origin, int64_t skip, int64_t length) noexcept nogil:
    """False once the table is full."""
    cdef int64_t first = skip // loop.nbytes, into = skip - first * loop.nbytes, repeats, each
    cdef bint has_room = True
    origin += loop.offset + first * loop.stride
    while length and has_room:
        each = min(length, loop.nbytes - into)
        repeats = length // each if loop.body == NULL and each == loop.nbytes else 1
        if loop.body == NULL:
            has_room = list_flat(listed, Loop(origin + into, listed.size, repeats, loop.stride, each, NULL))
        else:
            has_room = list_body(listed, loop.body, origin, into, each)
        origin, length, into = origin + repeats * loop.stride, length - repeats * each, 0
    return has_room


cdef bint list_body(Body* listed, const Body* body, int64_t origin, int64_t skip, int64_t length) noexcept nogil:
    cdef const Loop* loop = loop_with(body, skip)
    cdef int64_t step
    skip -= loop.packed_offset
    while length:
        step = min(length, loop.repeats * loop.nbytes - skip)
        if not list_loop(listed, loop, origin, skip, step):
            return False
        loop, length, skip = loop + 1, length - step, 0
    return True


cdef inline bint list_flat(Body* listed, Loop loop) noexcept nogil:
    if not (listed.count and absorbs(&listed.loops[listed.count - 1], &loop)):
        if listed.count == LISTED_LOOPS:
            return False
        listed.loops[listed.count] = loop
        listed.count += 1
    listed.size += loop.repeats * loop.nbytes
    return True


@cython.final
cdef class Coverage:
    """A bit for each byte. Adding up lengths would not do, since an overlap could hide a hole."""

    def __cinit__(self, int64_t offset, int64_t nbytes):
        self.offset, self.nbytes, self.bits = offset, nbytes, <uint64_t*>calloc(nbytes // 64 + 1, sizeof(uint64_t))
        if self.bits == NULL:
            raise MemoryError(f"no memory to aggregate {nbytes} bytes of a file")

    def __dealloc__(self):
        free(self.bits)

    cpdef void add(self, Extents extents) except *:
        check_within(extents, self.offset, self.nbytes)
        if extents.nbytes:
            set_loop(self.bits, &extents.loop, -self.offset)

    cpdef Extents extents(self):
        cdef Program program = Program.__new__(Program)
        cdef int64_t start = self.next_bit(0, True), end
        while start < self.nbytes:
            end = self.next_bit(start, False)
            program.add_run(self.offset + start, end - start)
            start = self.next_bit(end, True)
        return extents_of(program, 0, 1, 0)

    cdef int64_t next_bit(self, int64_t start, bint is_set) noexcept:
        cdef uint64_t flip = 0 if is_set else ALL
        cdef int64_t index = start >> 6
        cdef uint64_t word = (self.bits[index] ^ flip) & ALL << (start & 63)
        while not word and index < self.nbytes >> 6:
            index += 1
            word = self.bits[index] ^ flip
        return 64 * index + trailing_zeros(word) if word else self.nbytes


cdef void set_loop(uint64_t* bits, const Loop* loop, int64_t origin) noexcept:
    cdef int64_t nbytes = loop.nbytes, stride = loop.stride
    origin += loop.offset
    for _ in range(loop.repeats):
        if loop.body == NULL:
            set_range(bits, origin, origin + nbytes - 1)
        else:
            for index in range(loop.body.count):
                set_loop(bits, &loop.body.loops[index], origin)
        origin += stride


cdef inline void set_range(uint64_t* bits, int64_t first, int64_t last) noexcept:
    cdef uint64_t head = ALL << (first & 63), tail = ALL >> (63 - (last & 63))
    first, last = first >> 6, last >> 6
    if first == last:
        bits[first] |= head & tail
    else:
        bits[first] |= head
        memset(bits + first + 1, 0xFF, 8 * (last - first - 1))
        bits[last] |= tail
