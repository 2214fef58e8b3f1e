cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.buffers as buffers
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
from tagwire._progress.communicator cimport Communicator
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState

cpdef Communicator by_leaders(CommState comm, local_leader, peer_comm, remote_leader, tag)
@cython.locals(meeting=Communicator)
cdef Communicator _founded(members, int first_group, str stringtag, str call)
