cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.specs as specs
cimport tagwire._native.states as states
from tagwire._native.handles cimport StatusFields

@cython.locals(size=int64_t)
cdef int64_t _count(int64_t nbytes, datatype) except? -1
