from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

cdef struct Figures:
    PyObject* call
    int64_t calls, sent_bytes, received_bytes, waiting_ns, computing_ns
    int64_t open_requests, steps, checksums

cdef Figures* figures

cpdef int here() noexcept
cdef bint is_program(code) except -1
cdef int count_call(str call) noexcept
cpdef str call_at(int site)
cpdef void count_received(int site, int64_t nbytes) noexcept
