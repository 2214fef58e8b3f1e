"""Where a datatype's values lie in memory: MPI's type map, kept as a tree so that large ones stay small.

A type may be nested to any depth, and hold more values than memory could list. So its summaries are made from its
parts' as it is built, and nothing lists its values. layouts.pyi documents the rest.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdlib cimport free, realloc

cimport tagwire._native.contents as contents

from tagwire import _constants as c
from tagwire._errors import error

cdef dict basics = {}
cdef frozenset NO_VALUES = frozenset()


cdef int64_t narrow(wide number) except? -1:
    """Sizes and offsets are signed 64-bit integers, as in C."""
    if <int64_t>number != number:
        raise too_large()
    return <int64_t>number


cdef int64_t int64_of(number) except? -1:
    cdef int overflow
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    if overflow:
        raise too_large()
    return value


cdef object too_large():
    return error(c.ERR_ARG, "the datatype's size or bounds do not fit 64 bits: check its counts and displacements")


@cython.final
@cython.no_gc
cdef class Basic:
    pass


cdef inline bint are_alike(Basic first, Basic second):
    """Whether the two are the same in this machine's memory, as LONG and INT64_T are."""
    return first is second or (first.size == second.size and first.kind == second.kind)


def single(str kind, int64_t size, int64_t external_size):
    cdef Layout layout = Layout()
    cdef Basic value = basics.setdefault((kind, size, external_size), Basic())
    value.kind, value.size, value.external_size, value.part_size = kind, size, external_size, size // (1 + (kind == "c"))
    layout.basic = layout.first = layout.last = value
    layout.size = layout.extent = layout.true_ub = size
    layout.elements, layout.external_size, layout.values = 1, external_size, frozenset([value])
    layout.alignment, layout.sequence = value.part_size, Sequence(contents.element_of(kind, size), 1, 0, 1)
    return layout


@cython.final
@cython.no_gc
cdef class Layout:
    def __cinit__(self):
        self.dense, self.alternates, self.alignment, self.values = True, True, 1, NO_VALUES

    def __dealloc__(self):
        free(self.table)

    cpdef Layout add(self, offset, repeats, stride, Layout child, int64_t unit=1):
        if not repeats or not (child.size or child.resized):
            return self
        cdef Block block = Block(narrow(<wide>int64_of(offset) * unit), int64_of(repeats), 0, <void*>child)
        block.stride = child.extent if stride is None or block.repeats == 1 else int64_of(stride)
        cdef wide reach = <wide>(block.repeats - 1) * block.stride
        cdef wide first = block.offset + min(reach, <wide>0), last = block.offset + max(reach, <wide>0)
        cdef wide lb = first + child.lb, ub = last + child.lb + child.extent
        # Bounds that were set, in any part, take the place of those that follow from the data.
        if child.resized and not self.resized:
            self.resized, self.has_bounds = True, False
        if child.resized == self.resized:
            if self.has_bounds:
                lb, ub = min(lb, <wide>self.lb), max(ub, <wide>self.lb + self.extent)
            self.lb, self.extent, self.has_bounds = narrow(lb), narrow(narrow(ub) - lb), True
        if child.size:
            lb, ub = first + child.true_lb, last + child.true_ub
            self.dense &= child.dense and (block.repeats == 1 or block.stride == child.size)
            if self.count:
                self.dense &= lb == self.true_ub
                lb, ub = min(lb, <wide>self.true_lb), max(ub, <wide>self.true_ub)
            narrow(ub - lb)
            self.true_lb, self.true_ub = narrow(lb), narrow(ub)
            self.add_data(block, child)
        return self

    cdef int add_data(self, Block block, Layout child) except -1:
        cdef void* grown
        self.size = narrow(self.size + <wide>block.repeats * child.size)
        self.elements += block.repeats * child.elements
        self.sequence = contents.extended(self.sequence, child.sequence, block.repeats)
        self.external_size += block.repeats * child.external_size
        self.alternates &= child.alternates and not (block.repeats > 1 and are_alike(child.last, child.first))
        if not self.count:
            self.first, self.values, self.children = child.first, child.values, [child]
        else:
            self.alternates &= not are_alike(self.last, child.first)
            if self.table[self.count - 1].child != block.child:
                self.values |= child.values
                self.children.append(child)
        self.last, self.alignment = child.last, max(self.alignment, child.alignment)
        if self.count == self.capacity:
            grown = realloc(self.table, (2 * self.capacity + 1) * sizeof(Block))
            if grown == NULL:
                raise MemoryError("no memory for this datatype")
            self.table, self.capacity = <Block*>grown, 2 * self.capacity + 1
        self.table[self.count] = block
        self.count += 1
        return 0

    cpdef Layout close(self):
        if not self.resized:
            self.extent = narrow(<wide>self.extent + (-self.extent & (self.alignment - 1)))
            narrow(<wide>self.lb + self.extent)
        return self

    cpdef Layout resize(self, lb, extent):
        self.lb, self.extent, self.resized = int64_of(lb), int64_of(extent), True
        narrow(<wide>self.lb + self.extent)
        return self

    cdef Program flatten(self):
        """A part that holds over half the bytes is written out in place, and any other is a program of its own.

        So each level of programs is at most half the size of the one above, however deep the type is nested. And a
        part that is used many times is flattened once, however many places it has in the end.
        """
        if self.program is not None:
            return self.program
        cdef Program program = Program.__new__(Program)
        cdef Layout part = self, child
        cdef Py_ssize_t index = 0
        cdef int64_t origin = 0
        cdef Block block
        cdef list outer = []
        if self.dense:
            program.add_run(self.true_lb, self.size)
        while not self.dense and (index < part.count or outer):
            if index == part.count:
                part, index, origin = outer.pop()
                continue
            block, index = part.table[index], index + 1
            child = <Layout>block.child
            if block.repeats == 1 and not child.dense and child.size > self.size // 2:
                outer.append((part, index, origin))
                part, index, origin = child, 0, origin + block.offset
            else:
                program.add(origin + block.offset, block.repeats, block.stride, child.flatten())
        self.program = program
        return program

    @property
    def blocks(self):
        return [(self.table[index].repeats, <Layout>self.table[index].child) for index in range(self.count)]

    @property
    def alternation(self):
        return (self.first, self.last) if self.size and self.alternates else None

    def elements_in(self, int64_t nbytes):
        cdef int64_t whole_bytes, elements
        whole_bytes, elements = self.prefix(nbytes, False)
        return elements if whole_bytes == nbytes or not self.size else None

    def bytes_of(self, elements):
        narrow((<wide>int64_of(elements) // max(self.elements, 1)) * self.size * 2)  # A status holds 63 bits.
        return self.prefix(elements, True)[0]

    def signature_of_prefix(self, int64_t nbytes):
        cdef Sequence sequence = Sequence(contents.ANYTHING, 0, 0, 1)
        self.prefix(nbytes, False, &sequence)
        return contents.signature_of(sequence)

    cdef (int64_t, int64_t) prefix(self, int64_t amount, bint in_elements, Sequence* sequence=NULL) noexcept:
        """The bytes and the number of the whole values at the start of packed items that measure up to `amount`."""
        cdef Block items = Block(0, amount, 0, <void*>self)
        cdef Block* block = &items
        cdef int64_t nbytes = 0, elements = 0, each, whole
        while self.size and amount > 0 and block != NULL:
            each = (<Layout>block.child).elements if in_elements else (<Layout>block.child).size
            whole = min(amount // each, block.repeats)
            amount -= whole * each
            nbytes += whole * (<Layout>block.child).size
            elements += whole * (<Layout>block.child).elements
            if sequence != NULL:
                sequence[0] = contents.extended(sequence[0], (<Layout>block.child).sequence, whole)
            block = (<Layout>block.child).table if whole < block.repeats else block + 1
        return nbytes, elements


@cython.final
cdef class TypeState:
    def __cinit__(self, Layout layout not None, str combiner, parts, dict arguments):
        self.layout, self.combiner, self.parts, self.arguments = layout, combiner, parts, arguments
        self.name, self.code, self.attributes = "", "", {}

    cpdef void commit(self) except *:
        cdef Layout layout = self.layout
        layout.flatten()
        self.committed, self.signature = True, contents.signature_of(layout.sequence)
        self.tile = layout.size if layout.dense and layout.extent == layout.size and not layout.true_lb else 0

    cpdef Layout committed_layout(self):
        if not self.committed:
            raise error(c.ERR_TYPE, "call Commit on a derived datatype before using it")
        return self.layout
