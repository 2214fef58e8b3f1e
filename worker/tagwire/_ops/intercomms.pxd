cimport tagwire._collectives.call as calls
from tagwire._datatypes.pickles cimport Codec
cimport tagwire._native.buffers as buffers
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
from tagwire._progress.communicator cimport Communicator

cdef Codec CODEC

cpdef Communicator between(Communicator local, remote, key)
cpdef Communicator part_of(Communicator comm, members, key)
