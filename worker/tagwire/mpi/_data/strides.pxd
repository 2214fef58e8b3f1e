from libc.stdint cimport int64_t

cdef struct Axis:
    int64_t repeats, stride, packed_stride

cdef struct Piece:  # followed by its `depth` axes, the outermost first
    int64_t offset, packed_offset, nbytes, depth
