cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.handles as handles
cimport tagwire.mpi._handles as _handles

cdef Py_ssize_t LONGEST_KEY, LONGEST_VALUE

cpdef dict live(info)
cdef dict _entries(info)
cdef object _key(key)
cpdef dict hints_of(info)
