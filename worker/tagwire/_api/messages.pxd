cimport cython
from libc.stdint cimport int64_t

cimport tagwire._api.requests as requests
cimport tagwire._checks.usage as usage
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
cimport tagwire._native.buffers as buffers
cimport tagwire._native.handles as handles
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
from tagwire._native.buffers cimport Buffer
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
from tagwire._progress.communicator cimport Communicator

cdef Codec CODEC

@cython.locals(core=Communicator)
cpdef Communicator core_of(comm)
@cython.locals(number=int64_t)
cdef int _rank(Communicator core, rank, bint any_allowed) except -3
@cython.locals(number=int64_t)
cdef int64_t _tag(tag, bint any_allowed) except -3
cdef int64_t _mask(mask) except -1
cdef int64_t _whole_number(value, str what) except? -3
cdef Buffer _room(buf, str call, str allocating_call)
cdef object _send(comm, data, dest, tag, int mode, str call, bint blocks)
cdef object _receive(comm, Buffer room, buf, source, tag, mask, timeout, str call, bint blocks)
cdef object _probe(comm, source, tag, mask, bint claim, str call, timeout)
cdef object _receive_probed(Communicator core, Operation probe, Buffer room, buf)
