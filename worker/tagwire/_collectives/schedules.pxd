cimport cython
from libc.stdint cimport int64_t

cpdef enum:
    FRACTION_BITS = 30
    BLOCK = 1073741824

cpdef enum:
    BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV
    REDUCE, ALLREDUCE, REDUCE_SCATTER, SCAN, EXSCAN
    FORMS

cpdef enum:
    JOINED = -4
    NOWHERE = -3
    OPERAND = -2
    RESULT = -1

cpdef enum:
    SEND, RECEIVE, COPY, SAVE, COMBINE, WAIT_FOR_RECEIVES, WAIT


@cython.final
cdef class Span:
    cdef readonly int slot, index
    cdef readonly int64_t start, stop, origin, limit
    cdef readonly bint is_whole
    cdef readonly tuple parts


@cython.final
cdef class Step:
    cdef readonly int kind, peer
    cdef readonly Span source, other, target
    cdef public bint is_awaited


@cython.final
cdef class Schedule:
    cdef readonly str operation
    cdef readonly list steps
    cdef public object algorithm, spare
    cdef public int scratch_slots
    cdef public int64_t least, most
