"""The loop that copies runs of bytes between their places in memory and their packed form."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from tagwire._native.buffers cimport Buffer, buffer_of

cdef enum:
    WORTH_RELEASING_THE_GIL = 1 << 16


def copy_pieces(bytes table, int64_t count, int64_t extent, int64_t origin, memory, packed, bint unpack):
    """`table` lists an item's pieces, and the first item's offsets count from `origin`. The caller checks bounds."""
    cdef Buffer spread = buffer_of(memory, unpack), tight = buffer_of(packed, not unpack)
    cdef const int64_t* first = <const int64_t*><const char*>table
    cdef const int64_t* end = first + len(table) // sizeof(int64_t)
    cdef Axis items = Axis(count, extent, tight.nbytes // count)
    if tight.nbytes < WORTH_RELEASING_THE_GIL:
        copy_items(first, end, items, spread.address + origin, tight.address, unpack)
    else:
        with nogil:
            copy_items(first, end, items, spread.address + origin, tight.address, unpack)


cdef void copy_items(
    const int64_t* first, const int64_t* end, Axis items, char* memory, char* packed, bint unpack
) noexcept nogil:
    cdef const Piece* piece = <const Piece*>first
    cdef const Axis* axes
    cdef int64_t item
    if <const int64_t*>(piece + 1) == end:
        copy_grid(memory + piece.offset, packed, piece.nbytes, &items, 1, unpack)
        return
    for item in range(items.repeats):
        piece = <const Piece*>first
        while <const int64_t*>piece < end:
            axes = <const Axis*>(piece + 1)
            copy_grid(memory + piece.offset, packed + piece.packed_offset, piece.nbytes, axes, piece.depth, unpack)
            piece = <const Piece*>(axes + piece.depth)
        memory += items.stride
        packed += items.packed_stride


cdef void copy_grid(
    char* memory, char* packed, int64_t nbytes, const Axis* axes, int64_t depth, bint unpack
) noexcept nogil:
    cdef Axis axis = axes[0] if depth else Axis(1, 0, 0)
    cdef int64_t step
    if depth > 1:
        for step in range(axis.repeats):
            copy_grid(memory, packed, nbytes, axes + 1, depth - 1, unpack)
            memory += axis.stride
            packed += axis.packed_stride
    elif unpack:
        copy_line(memory, axis.stride, packed, axis.packed_stride, nbytes, axis.repeats)
    else:
        copy_line(packed, axis.packed_stride, memory, axis.stride, nbytes, axis.repeats)


cdef inline void copy_line(
    char* target, int64_t target_step, char* source, int64_t source_step, int64_t nbytes, int64_t repeats
) noexcept nogil:
    cdef int64_t step
    for step in range(repeats):
        # A constant length makes the copy one instruction.
        if nbytes == 8:
            memcpy(target, source, 8)
        elif nbytes == 4:
            memcpy(target, source, 4)
        elif nbytes == 1:
            target[0] = source[0]
        else:
            memcpy(target, source, nbytes)
        target += target_step
        source += source_step
