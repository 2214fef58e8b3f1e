from libc.stdint cimport int64_t

from tagwire._native.arithmetic cimport Reduction
from tagwire._native.buffers cimport Buffer
from tagwire._native.locks cimport LockTable
from tagwire._native.shapes cimport Shape
from tagwire._native.strides cimport Program

cpdef enum:  # What an access does. Those from REPLACE on are atomic.
    PUT = 0
    GET = 1
    REPLACE = 2
    COMBINE = 3
    NO_OP = 4
    SWAP_IF_EQUAL = 5

cpdef enum:
    LARGEST_ITEM = 4096  # That changes at once.


cdef class Access:
    cdef public int action
    cdef public int64_t offset, nbytes, itemsize, skip
    cdef public Shape shape
    cdef public Reduction kernel
    cdef public Buffer data, result


cdef class WindowMemory:
    cdef public object owner
    cdef char* base
    cdef int pid
    cdef LockTable table

    cpdef bint can_perform(self, Access access, bint prefers_request) noexcept
    cpdef Buffer view(self, Access access)
    cpdef bint perform(self, Access access, int64_t start, int64_t length) except -1


cdef int64_t locate(Access access, Program program, int64_t disp, int64_t unit, int64_t count, int64_t extent) except -2
