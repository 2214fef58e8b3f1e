cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.handles as handles
cimport tagwire.mpi._handles as _handles

cdef Py_ssize_t LONGEST_NAME
