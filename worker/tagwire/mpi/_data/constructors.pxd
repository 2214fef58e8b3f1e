from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.arrays as arrays
cimport tagwire._datatypes.blocks as blocks
cimport tagwire._datatypes.specs as specs
from tagwire._datatypes.layouts cimport Layout, TypeState
cimport tagwire.mpi._handles as _handles

cdef Layout _layout(datatype)
cdef object _derive(base, Layout layout, str combiner, dict given)
cdef object _vector(base, str combiner, count, blocklength, stride, int64_t unit)
cdef object _indexed(base, str combiner, int64_t unit, displacements, str name, lengths)
cpdef object checked_count(count)
