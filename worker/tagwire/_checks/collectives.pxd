cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Log:
    cdef readonly int64_t context, first
    cdef readonly int size
    cdef readonly object name
    cdef readonly dict calls
    cdef readonly bytearray order
    cdef int64_t count

cdef Log add(Log log, int64_t context, int size, name, int64_t number, tuple key)
