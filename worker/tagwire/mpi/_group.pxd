cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
cimport tagwire.mpi._handles as _handles

cdef Py_ssize_t SEARCHED_UP_TO

cpdef list members_of(group)
cpdef object group_of(cls, list world_ranks)
cdef object _member(list members, rank)
cdef list _chosen(list members, ranks)
cdef list _filtered(list members, list others, bint keeps)
cdef list _expand(ranges, Py_ssize_t size)
cpdef object compare(first, second)
