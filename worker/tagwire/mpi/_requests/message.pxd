cimport cython

cimport tagwire._datatypes.specs as specs
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
cimport tagwire._native.handles as handles
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
from tagwire._native.handles cimport StatusFields
cimport tagwire._ops.receives as receives
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._requests.request as request

cdef Buffer NOTHING
cdef Codec CODEC


@cython.final
cdef class Claim:
    cdef CommState comm
    cdef Operation probe

cdef Buffer incoming(buf, int source)
cdef Operation probe(handle, source, tag, status, bint claims, str call)
@cython.locals(claimed=Claim)
cdef object claim(cls, handle, source, tag, status, str call)
@cython.locals(claimed=Claim)
cdef object _receive(message, buf, Codec codec, status, str call, bint blocks)
