cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.regions as regions

cdef object _over(view, owner)
cdef object _bytes_of(buf)
