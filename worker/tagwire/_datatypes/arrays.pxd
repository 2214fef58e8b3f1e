cimport cython

from tagwire._datatypes.layouts cimport Layout

cpdef Layout subarray(Layout item, list sizes, list subsizes, list starts, order)
cpdef Layout darray(Layout item, size, rank, list gsizes, list distribs, list dargs, list psizes, order)
@cython.locals(is_reversed=bint)
cdef list _fastest_first(Py_ssize_t dimensions, order)
