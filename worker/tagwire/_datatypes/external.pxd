from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport Layout
from tagwire._native.buffers cimport Buffer

cpdef Buffer convert(Layout layout, int64_t count, Buffer data, bint outward)
