"""Programs of strided loops, and the copy between the memory that one describes and its packed bytes.

A copy can begin and end at any byte of the packed form, so a message is packed a fragment at a time, straight into a
ring or a frame. Copies recurse into the bodies of loops. Whoever builds a program keeps that shallow by making each body
at most half as large as the program that uses it, which allows 63 levels.
"""

cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

cdef enum:
    SMALL_RECORD = 256
    RECORDS_IN_A_TILE = 32


@cython.final
@cython.no_gc
cdef class Program:
    """The places of one item's bytes. It must not grow once another program or a buffer uses it."""

    def __dealloc__(self):
        free(self.body.loops)

    cdef Loop repeated(self, int64_t offset, int64_t repeats, int64_t stride) noexcept:
        """The simplest loop over that many of these."""
        cdef Loop loop = Loop(offset, 0, repeats, stride, self.body.size, &self.body)
        cdef Loop* only = self.body.loops
        if self.body.count == 1 and (repeats == 1 or only.repeats == 1 or stride == only.repeats * only.stride):
            stride = stride if only.repeats == 1 else only.stride
            loop = Loop(offset + only.offset, 0, repeats * only.repeats, stride, only.nbytes, only.body)
        if loop.body == NULL and loop.stride == loop.nbytes:
            loop.nbytes, loop.repeats = loop.nbytes * loop.repeats, 1
        return loop

    cdef int add(self, int64_t offset, int64_t repeats, int64_t stride, Program part) except -1:
        cdef Loop loop = part.repeated(offset, repeats, stride)
        if loop.body != NULL and self.parts is None:
            self.parts = [part]
        elif loop.body != NULL and self.parts[-1] is not part:
            self.parts.append(part)
        return self.append(loop)

    cdef int add_run(self, int64_t offset, int64_t nbytes) except -1:
        return self.append(Loop(offset, 0, 1, nbytes, nbytes, NULL))

    cdef int append(self, Loop loop) except -1:
        cdef Body* body = &self.body
        cdef void* grown
        body.low = min(body.low, lowest(&loop)) if body.count else lowest(&loop)
        body.high = max(body.high, highest(&loop)) if body.count else highest(&loop)
        loop.packed_offset = body.size
        body.size += loop.repeats * loop.nbytes
        if body.count and absorbs(&body.loops[body.count - 1], &loop):
            return 0
        if body.count == self.capacity:
            grown = realloc(body.loops, (2 * self.capacity + 1) * sizeof(Loop))
            if grown == NULL:
                raise MemoryError("no memory to commit this datatype")
            body.loops, self.capacity = <Loop*>grown, 2 * self.capacity + 1
        body.loops[body.count] = loop
        body.count += 1
        return 0


cdef bint absorbs(Loop* last, const Loop* loop) noexcept nogil:
    """Extends `last` if `loop` carries on its run or its stride, as the blocks of a regular indexed type do."""
    if loop.repeats > 1 or loop.body != last.body:
        return False
    if last.repeats == 1 and last.body == NULL and loop.offset == last.offset + last.nbytes:
        last.nbytes += loop.nbytes
        return True
    if loop.nbytes != last.nbytes or (last.repeats > 1 and loop.offset != last.offset + last.repeats * last.stride):
        return False
    if last.repeats == 1:
        last.stride = loop.offset - last.offset
    last.repeats += 1
    return True


cdef void copy_loop(const Loop* loop, char* origin, int64_t skip, char* packed, int64_t length, bint unpack) noexcept nogil:
    """Copies `length` of the loop's packed bytes, after the first `skip`. The caller keeps within its size."""
    cdef int64_t first = skip // loop.nbytes, into = skip - first * loop.nbytes, head, whole
    cdef char* memory = origin + loop.offset + first * loop.stride
    if into:
        head = min(length, loop.nbytes - into)
        copy_part(loop.body, memory, into, packed, head, unpack)
        memory, packed, length = memory + loop.stride, packed + head, length - head
    whole = length // loop.nbytes
    copy_repeats(loop, memory, packed, whole, unpack)
    if length > whole * loop.nbytes:
        packed += whole * loop.nbytes
        copy_part(loop.body, memory + whole * loop.stride, 0, packed, length - whole * loop.nbytes, unpack)


cdef void copy_part(const Body* body, char* memory, int64_t skip, char* packed, int64_t length, bint unpack) noexcept nogil:
    """A part of one repeat."""
    cdef int64_t step
    cdef const Loop* loop
    if body == NULL:
        copy_line(memory + skip, 0, packed, 0, length, 1, unpack)
        return
    loop = loop_with(body, skip)
    skip -= loop.packed_offset
    while length:
        step = min(length, loop.repeats * loop.nbytes - skip)
        if step == loop.repeats * loop.nbytes:
            copy_repeats(loop, memory + loop.offset, packed, loop.repeats, unpack)
        else:
            copy_loop(loop, memory, skip, packed, step, unpack)
        loop, packed, length, skip = loop + 1, packed + step, length - step, 0


cdef inline void copy_repeats(const Loop* loop, char* memory, char* packed, int64_t count, bint unpack) noexcept nogil:
    if loop.body == NULL and count == 1:
        copy_run(memory if unpack else packed, packed if unpack else memory, loop.nbytes)
    elif loop.body == NULL:
        copy_line(memory, loop.stride, packed, loop.nbytes, loop.nbytes, count, unpack)
    else:
        copy_bodies(loop.body, memory, loop.stride, packed, loop.nbytes, count, unpack)


cdef void copy_bodies(
    const Body* body, char* memory, int64_t stride, char* packed, int64_t packed_stride, int64_t count, bint unpack
) noexcept nogil:
    """Small records go a field at a time for a tile of them, which gives each field a tight loop of its own."""
    cdef int64_t tile = RECORDS_IN_A_TILE if -SMALL_RECORD <= stride <= SMALL_RECORD and count > 2 else 1, index, repeat
    cdef const Loop* loop
    cdef char* field
    cdef char* packed_field
    while count:
        tile = min(tile, count)
        for index in range(body.count):
            loop = &body.loops[index]
            field, packed_field = memory + loop.offset, packed + loop.packed_offset
            if tile == 1:
                copy_repeats(loop, field, packed_field, loop.repeats, unpack)
                continue
            for repeat in range(loop.repeats):
                if loop.body == NULL:
                    copy_line(field, stride, packed_field, packed_stride, loop.nbytes, tile, unpack)
                else:
                    copy_bodies(loop.body, field, stride, packed_field, packed_stride, tile, unpack)
                field, packed_field = field + loop.stride, packed_field + loop.nbytes
        memory, packed, count = memory + tile * stride, packed + tile * packed_stride, count - tile


cdef inline void copy_line(
    char* memory, int64_t stride, char* packed, int64_t packed_stride, int64_t nbytes, int64_t count, bint unpack
) noexcept nogil:
    cdef char* target = memory if unpack else packed
    cdef char* source = packed if unpack else memory
    cdef int64_t target_step = stride if unpack else packed_stride, source_step = packed_stride if unpack else stride
    # A constant length makes each copy one instruction.
    if nbytes == 8:
        copy_runs(target, target_step, source, source_step, 8, count)
    elif nbytes == 4:
        copy_runs(target, target_step, source, source_step, 4, count)
    elif nbytes == 16:
        copy_runs(target, target_step, source, source_step, 16, count)
    elif nbytes == 2:
        copy_runs(target, target_step, source, source_step, 2, count)
    elif nbytes == 1:
        copy_runs(target, target_step, source, source_step, 1, count)
    else:
        for _ in range(count):
            copy_run(target, source, nbytes)
            target += target_step
            source += source_step


cdef inline void copy_run(char* target, const char* source, int64_t nbytes) noexcept nogil:
    """A short run is its first and last bytes, in two pieces that may overlap. That spares a call."""
    if 8 <= nbytes <= 16:
        copy_runs(target, nbytes - 8, source, nbytes - 8, 8, 2)
    elif 16 < nbytes <= 32:
        copy_runs(target, nbytes - 16, source, nbytes - 16, 16, 2)
    elif 32 < nbytes <= 64:
        copy_runs(target, nbytes - 32, source, nbytes - 32, 32, 2)
    elif 4 <= nbytes < 8:
        copy_runs(target, nbytes - 4, source, nbytes - 4, 4, 2)
    else:
        memcpy(target, source, nbytes)


cdef inline void copy_runs(
    char* target, int64_t target_step, const char* source, int64_t source_step, size_t nbytes, int64_t count
) noexcept nogil:
    for _ in range(count):
        memcpy(target, source, nbytes)
        target += target_step
        source += source_step
