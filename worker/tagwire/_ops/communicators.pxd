cimport tagwire._collectives.call as calls
from tagwire._collectives.call cimport Call
from tagwire._collectives.execution cimport Execution
cimport tagwire._ops.collectives as collectives
from tagwire._datatypes.pickles cimport Codec
from tagwire._progress.communicator cimport Communicator

cdef Codec CODEC

cpdef Execution meeting(Communicator comm, str operation)
cpdef Communicator copy_of(Communicator comm)
cpdef Communicator dup(Communicator comm)
cpdef Communicator subset(Communicator comm, members)
cpdef Communicator part_of(Communicator comm, members, key)
