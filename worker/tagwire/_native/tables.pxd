cimport cython
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer


@cython.final
cdef class Table:
    cdef readonly Buffer memory
    cdef readonly Py_ssize_t rows, columns

    cpdef int64_t get(self, Py_ssize_t row, Py_ssize_t column) except? -1
    cpdef void put(self, Py_ssize_t row, Py_ssize_t column, int64_t value) except *
    cpdef int64_t sum(self, Py_ssize_t column, Py_ssize_t rows) except? -1
    cpdef Py_ssize_t first_unlike(self, Py_ssize_t column, int64_t value) except -2
    cdef int64_t* cell(self, Py_ssize_t row, Py_ssize_t column) except NULL
