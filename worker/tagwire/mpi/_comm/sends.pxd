cimport tagwire._datatypes.specs as specs
from tagwire._datatypes.pickles cimport Codec
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
cimport tagwire._ops.requests as requests
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._requests.request as request

cdef Buffer NOTHING
cdef Codec CODEC

cdef Buffer outgoing(data, int dest, int mode, bint snapshot)
cdef object _send(handle, data, dest, tag, int mode, str call, bint blocks)
cdef object _persistent(handle, buf, dest, tag, int mode)
