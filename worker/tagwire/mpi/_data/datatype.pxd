cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.regions as regions
cimport tagwire._datatypes.specs as specs
from tagwire._datatypes.layouts cimport Layout, TypeState
from tagwire._datatypes.regions cimport Region
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.handles as handles
cimport tagwire.mpi._handles as _handles

cdef Layout _layout(datatype)
cdef Region _items(datatype, holder, bint writable)
cdef Buffer _window(holder, bint writable, position, int64_t nbytes)
cdef object _put(Buffer data, outbuf, position)
@cython.locals(copy=TypeState)
cpdef object handle_for(cls, TypeState datatype)
