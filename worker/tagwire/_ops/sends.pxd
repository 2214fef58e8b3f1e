cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.usage as usage
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
cimport tagwire._native.buffers as buffers
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
cimport tagwire._progress.waiting as waiting
from tagwire._progress.communicator cimport Communicator

cdef int64_t LONG_COPY_BYTES, MOST_INTERRUPTED_SENDS


@cython.final
cdef class Outbox:
    cdef public object attached
    cdef object sends

    cdef void add(self, Operation send)

cpdef Buffer pickled(Codec codec, value, bint snapshot)
@cython.locals(outbox=Outbox, is_new=bint)
cdef Operation post(Communicator comm, Buffer data, int dest, int64_t tag, int mode)
cpdef Operation start(Communicator comm, Buffer data, int dest, int64_t tag, int mode)
cdef Operation _finished(Communicator comm, int dest, int64_t tag, int mode)
cdef Operation _checked(Communicator comm, Operation send, Buffer data, int dest, int64_t tag, int mode, bint is_new)
cdef void hold(Communicator comm, Operation send, Buffer data, int mode) except *
cdef Operation _start(Communicator comm, Buffer data, int dest, int64_t tag, int mode)
cpdef void send(Communicator comm, Buffer data, int dest, int64_t tag, int mode, str call) except *
cpdef void complete(Communicator comm, Operation operation, str call) except *
cdef void carry_on(Communicator comm, Operation operation, Buffer data, int dest, int64_t tag, int mode) except *
@cython.locals(earlier=Operation)
cdef Operation _repeated(Communicator comm, Buffer data, int dest, int64_t tag, int mode)
