"""Where the bytes of a one-sided access lie in its target, and the memory that a window has. shapes.pyi documents it."""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport free, realloc
from libc.string cimport memmove

from tagwire._native.strides cimport Body, highest, lowest

cdef extern from *:
    ctypedef long long wide "__int128"

cdef enum:
    DEEPEST = 64


cdef struct Record:  # A loop as it travels. Each body comes before those that use it, and the shape's own loop is last.
    int64_t offset, repeats, stride, nbytes
    int body  # The number of its body, from 1, or 0 for a run.
    int is_last  # Of the body that it belongs to.


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Shape:
    cpdef bint equals(self, Shape other) noexcept:
        if other is None or self.program is not other.program:
            return False
        return self.nbytes == other.nbytes and self.span == other.span and self.items.stride == other.items.stride

    cpdef Buffer encode(self):
        cdef dict numbers = {}
        cdef list bodies = []
        cdef Py_ssize_t at = 0, total = 1 + number_bodies(self.items.body, numbers, bodies), index
        cdef Buffer encoded = Buffer.__new__(Buffer, total * sizeof(Record))
        cdef Record* records = <Record*>encoded.address
        cdef const Body* body
        for address in bodies:
            body = <const Body*><size_t>address
            for index in range(body.count):
                records[at] = record_of(&body.loops[index], numbers, index + 1 == body.count)
                at += 1
        records[at] = record_of(&self.items, numbers, True)
        return encoded

    def runs(self, Py_ssize_t most):
        cdef list found = []
        list_runs(&self.items, 0, found, most)
        return found


cdef Shape shape_of(Program program, int64_t count, int64_t extent):
    return shape_over(program, program.repeated(0, count, extent))


cdef Shape shape_over(Program program, Loop items):
    if items.repeats == 1 and items.body == NULL:
        return None
    cdef Shape shape = Shape.__new__(Shape)
    items.offset -= lowest(&items)
    shape.program, shape.items, shape.nbytes, shape.span = program, items, items.repeats * items.nbytes, highest(&items)
    return shape


def strided(int64_t count, int64_t nbytes, int64_t stride):
    cdef Program run = Program.__new__(Program)
    run.add_run(0, nbytes)
    return shape_of(run, count, stride)


cdef Py_ssize_t number_bodies(const Body* body, dict numbers, list bodies) except -1:
    """Returns how many loops the new ones have."""
    if body == NULL or <size_t>body in numbers:
        return 0
    cdef Py_ssize_t loops = body.count, index
    for index in range(body.count):
        loops += number_bodies(body.loops[index].body, numbers, bodies)
    bodies.append(<size_t>body)
    numbers[<size_t>body] = len(bodies)
    return loops


cdef Record record_of(const Loop* loop, dict numbers, bint is_last) except *:
    return Record(loop.offset, loop.repeats, loop.stride, loop.nbytes, numbers[<size_t>loop.body] if loop.body else 0, is_last)


cpdef Shape decode(Buffer encoded):
    cdef Py_ssize_t count = encoded.nbytes // sizeof(Record), index
    cdef Program program = Program.__new__(Program), inner
    cdef list programs = [], depths = [0]
    cdef int depth = 0
    cdef Record record
    cdef Loop loop
    cdef wide reach
    if not count or encoded.nbytes % sizeof(Record):
        return None
    for index in range(count):
        encoded.read(index * sizeof(Record), <char*>&record, sizeof(Record))
        if not 0 <= record.body <= len(programs) or record.repeats < 1 or record.nbytes < 1:
            return None
        loop = Loop(record.offset, 0, record.repeats, record.stride, record.nbytes, NULL)
        reach = size_of(record.offset) + size_of(<wide>(record.repeats - 1) * record.stride) + record.nbytes
        if record.body:
            inner = programs[record.body - 1]
            loop.body, depth = &inner.body, max(depth, <int>depths[record.body])
            reach += size_of(inner.body.low) + size_of(inner.body.high)
            if inner.body.size != record.nbytes:
                return None
        if max(reach, <wide>record.repeats * record.nbytes + program.body.size) > INT64_MAX // 4 or depth > DEEPEST:
            return None
        if index + 1 == count:
            program.parts = programs
            return shape_over(program, loop)
        program.append(loop)
        if record.is_last:
            programs.append(program)
            depths.append(depth + 1)
            program, depth = Program.__new__(Program), 0


cdef inline wide size_of(wide number) noexcept:
    return -number if number < 0 else number


cdef int list_runs(const Loop* loop, int64_t origin, list found, Py_ssize_t most) except -1:
    cdef int64_t repeat, start, index
    for repeat in range(loop.repeats):
        if len(found) >= most:
            break
        start = origin + loop.offset + repeat * loop.stride
        if loop.body == NULL:
            found.append((start, start + loop.nbytes))
        else:
            for index in range(loop.body.count):
                list_runs(&loop.body.loops[index], start, found, most)
    return 0


@cython.final
@cython.no_gc
cdef class Ranges:
    def __dealloc__(self):
        free(self.table)

    cdef Py_ssize_t first_ending_after(self, int64_t address) noexcept:
        cdef Py_ssize_t low = 0, high = self.count, middle
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.table[middle].end > address else (middle + 1, high)
        return low

    cpdef void add(self, int64_t start, int64_t end) except *:
        cdef void* grown
        if start >= end:
            return
        if self.count == self.capacity:
            grown = realloc(self.table, (2 * self.capacity + 1) * sizeof(Range))
            if grown == NULL:
                raise MemoryError
            self.table, self.capacity = <Range*>grown, 2 * self.capacity + 1
        self.remove(start, end)
        cdef Py_ssize_t at = self.first_ending_after(start)
        memmove(&self.table[at + 1], &self.table[at], (self.count - at) * sizeof(Range))
        self.table[at] = Range(start, end)
        self.count += 1

    cpdef bint remove(self, int64_t start, int64_t end) noexcept:
        cdef Py_ssize_t first = self.first_ending_after(start), after = first
        while after < self.count and self.table[after].start < end:
            after += 1
        if after > first:
            memmove(&self.table[first], &self.table[after], (self.count - after) * sizeof(Range))
            self.count -= after - first
        return after > first

    cpdef bint overlaps(self, int64_t start, int64_t end) noexcept:
        cdef Py_ssize_t at = self.first_ending_after(start)
        return start < end and at < self.count and self.table[at].start < end

    cpdef tuple around(self, int64_t address):
        cdef Py_ssize_t at = self.first_ending_after(address)
        if at == self.count or self.table[at].start > address:
            return 0, 0
        return self.table[at].start, self.table[at].end

    cpdef int64_t first_outside(self, int64_t offset, int64_t nbytes, Shape shape) noexcept:
        if (nbytes if shape is None else shape.span) > INT64_MAX - offset:
            return offset
        return first_gap(self, offset, offset + nbytes) if shape is None else first_gap_in(self, &shape.items, offset)


cdef int64_t first_gap(Ranges ranges, int64_t start, int64_t end) noexcept:
    cdef Py_ssize_t at = ranges.first_ending_after(start)
    while start < end:
        if at == ranges.count or ranges.table[at].start > start:
            return start
        start, at = ranges.table[at].end, at + 1
    return -1


cdef int64_t first_gap_in(Ranges ranges, const Loop* loop, int64_t origin) noexcept:
    """The gaps of a datatype may lie outside, as they do when one spans several attached arrays."""
    cdef int64_t repeat, start, index, gap
    if first_gap(ranges, origin + lowest(loop), origin + highest(loop)) < 0:
        return -1
    for repeat in range(loop.repeats):
        start = origin + loop.offset + repeat * loop.stride
        if loop.body == NULL:
            gap = first_gap(ranges, start, start + loop.nbytes)
            if gap >= 0:
                return gap
            continue
        for index in range(loop.body.count):
            gap = first_gap_in(ranges, &loop.body.loops[index], start)
            if gap >= 0:
                return gap
    return -1
