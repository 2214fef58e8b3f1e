from cpython.object cimport PyObject

cdef enum:
    KIND = 0x3C000000  # These bits of a number are the null handle of its kind.

cdef struct Entry:
    int number, references
    bint keeps  # Whether it owns a reference to the handle.
    PyObject* handle
    void* state

cdef Py_ssize_t in_use

cdef Entry* entry_of(int number) noexcept
cdef Entry* entry_for(void* state) noexcept
cdef Entry* add(int kind, void* state, PyObject* handle) except NULL
cdef Entry* add_constant(int number, void* state, PyObject* handle) except NULL
cdef void remove(int number) noexcept
