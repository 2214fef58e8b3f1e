cimport cython
from libc.stdint cimport int64_t

from tagwire._native.extents cimport Extents
from tagwire._native.tables cimport Table
from tagwire._ops.files.access cimport Access
from tagwire._ops.files.state cimport OpenFile

cdef int LOW, HIGH, NBYTES, WINDOW, AGGREGATORS
cdef int64_t AGGREGATED_EXTENT, AGGREGATED_FROM, AGGREGATED_SPREAD, SMALLEST_WINDOW, SPARSEST, PAGE


@cython.final
cdef class Plan:
    cdef readonly int64_t low, high, start, window, rounds, aggregators
    cdef readonly bint pays
    cdef readonly Table offers
    cdef int size

    @cython.locals(rank=int, low=int64_t, high=int64_t, total=int64_t, spans=int64_t, sharers=int64_t, windows=int64_t)
    cdef void make(self, Table offers) except *
    cpdef int rank_of(self, int64_t aggregator) except -1
    @cython.locals(index=int64_t, start=int64_t)
    cpdef (int64_t, int64_t) range_of(self, int64_t aggregator, int64_t round_) noexcept
    cpdef bint reaches(self, int rank, int64_t low, int64_t high) except -1


@cython.locals(file=OpenFile, view=Extents, span=int64_t)
cpdef bint suits(Access access) except -1
@cython.locals(view=Extents)
cpdef tuple offer(Access access, int64_t nbytes)
@cython.locals(made=Plan)
cpdef Plan plan(Table offers)
cdef object _hint(dict hints, str key, default)
