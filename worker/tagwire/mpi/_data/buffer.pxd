cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.regions as regions

cpdef object view_of(view, owner, kept=*)
cdef object _bytes_of(buf)
