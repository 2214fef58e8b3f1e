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
cimport tagwire._ops.requests as requests
cimport tagwire._progress.calls as calls
cimport tagwire.mpi._comm.sends as sends
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._requests.message as message
cimport tagwire.mpi._requests.request as request

cdef Codec CODEC

cdef object _receive(handle, buf, source, tag, status, Codec codec, str call)
cdef object _start_receive(handle, buf, source, tag, Codec codec, str call)
@cython.locals(mode=int)
cdef object _exchange(
    handle, sent, dest, sendtag, buf, source, recvtag, status, Codec codec, bint replaces, str call, bint blocks
)
cdef Buffer _room_for_pickle(buf, int source, bint is_deprecated)
cdef void _copy_if_it_fits(Buffer data, Buffer room) noexcept
