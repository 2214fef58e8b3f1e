"""A table of 64-bit integers that a collective can fill. tables.pyi documents it."""

cimport cython


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Table:
    def __cinit__(self, Py_ssize_t rows, Py_ssize_t columns):
        self.rows, self.columns, self.memory = rows, columns, Buffer.__new__(Buffer, rows * columns * sizeof(int64_t))

    cdef int64_t* cell(self, Py_ssize_t row, Py_ssize_t column) except NULL:
        if not (0 <= row < self.rows and 0 <= column < self.columns):
            raise IndexError(f"the table has no column {column} in row {row}")
        return <int64_t*>self.memory.address + row * self.columns + column

    cpdef int64_t get(self, Py_ssize_t row, Py_ssize_t column) except? -1:
        return self.cell(row, column)[0]

    cpdef void put(self, Py_ssize_t row, Py_ssize_t column, int64_t value) except *:
        self.cell(row, column)[0] = value

    cpdef int64_t sum(self, Py_ssize_t column, Py_ssize_t rows) except? -1:
        cdef int64_t total = 0
        for row in range(rows):
            total += self.get(row, column)
        return total

    cpdef Py_ssize_t first_unlike(self, Py_ssize_t column, int64_t value) except -2:
        for row in range(self.rows):
            if self.get(row, column) != value:
                return row
        return -1
