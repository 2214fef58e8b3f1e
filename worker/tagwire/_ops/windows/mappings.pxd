cimport cython

from tagwire._collectives.call cimport Call
from tagwire._datatypes.pickles cimport Codec

cdef Codec CODEC
cdef list _spares


@cython.final
cdef class Offer:
    cdef readonly object flavor, nbytes, unit, address, is_contiguous, spare, mailbox, problem


@cython.final
cdef class Agreement:
    cdef readonly list offers, starts
    cdef readonly object mapping, nbytes
