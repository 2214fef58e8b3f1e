cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.states as states


cdef class Topology:
    cdef readonly int kind
    cdef readonly list sources, destinations
    cdef public object schedule


cdef class Grid(Topology):
    cdef readonly list dims, periods, coords

    @cython.locals(axis=Py_ssize_t, length=int64_t, coords=list)
    cpdef list coords_of(self, int64_t rank)
    @cython.locals(axis=Py_ssize_t, rank=object, length=object, coord=object)
    cpdef object rank_at(self, list coords)
    @cython.locals(coords=list)
    cpdef object step(self, Py_ssize_t axis, by)


cdef class Graph(Topology):
    cdef readonly list index, edges

    cpdef list neighbors_of(self, Py_ssize_t rank)


cdef class DistributedGraph(Topology):
    cdef readonly object weights


@cython.locals(left=Py_ssize_t, found=bint, factor=int64_t)
cdef bint _search(int64_t number, list factors, Py_ssize_t place, list best) except -1
@cython.locals(divisor=int64_t)
cdef list _divisors(int64_t number)
