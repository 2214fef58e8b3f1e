cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
from tagwire._datatypes.layouts cimport Layout

cpdef Layout contiguous(Layout item, count)
cpdef Layout vector(Layout item, count, blocklength, stride)
@cython.locals(block=Py_ssize_t, layout=Layout)
cpdef Layout indexed(Layout item, lengths, list places, int64_t unit)
@cython.locals(block=Py_ssize_t, layout=Layout)
cpdef Layout struct_of(list items, list lengths, list places)
cpdef Layout resized(Layout item, lb, extent)
cpdef object checked_length(blocklength)
