cimport cython
from libc.stdint cimport int64_t

cdef enum:
    RECENT = 8

cdef struct Call:
    int64_t site, kind, sizes, element, is_blocking
    void* reduction  # Its name, which is one of a few constants.


@cython.final
cdef class Log:
    cdef readonly int64_t context, first
    cdef readonly int size, group
    cdef readonly object name
    cdef readonly dict calls
    cdef readonly bytearray order
    cdef int64_t count
    cdef Call[RECENT] recent  # By site. Making a key for `calls` would cost as much as a short collective.
    cdef int[RECENT] recent_indexes

cdef Log add(Log log, int64_t context, int size, int group, name, int64_t number, Call* call)
