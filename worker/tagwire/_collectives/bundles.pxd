cimport cython

cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer

cdef Py_ssize_t ALIGNMENT, LENGTH_BYTES
cdef list PADDING

cpdef Py_ssize_t length_of(payload) except -1
@cython.locals(previous=Py_ssize_t, pieces=list)
cpdef object bundle(list payloads)
@cython.locals(offset=Py_ssize_t, length=Py_ssize_t)
cpdef list unbundle(message, Py_ssize_t count)
