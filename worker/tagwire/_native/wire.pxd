from tagwire._native.buffers cimport Buffer

cpdef enum:
    ROUTES_OF_A_STRIPE = 1 << 16


cdef class Wire:
    cdef public Buffer head, body

    cpdef void connect(self, int peer) except *
    cpdef void send(self, int peer, Buffer head, Buffer body, Py_ssize_t offset, Py_ssize_t length) except *
    cpdef void hold(self, int peer, Buffer head, Py_ssize_t length) except *
    cpdef bint withdraw(self) except -1
    cpdef bint receive(self) except -1
    cpdef void recall(self) except *
    cpdef void disconnect(self, int peer) except *
    cpdef void forget(self, int rank) except *
