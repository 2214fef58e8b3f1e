cimport tagwire._datatypes.arguments as arguments
cimport tagwire.mpi._comm.plans as plans
cimport tagwire.mpi._comm.state as state
cimport tagwire.mpi._requests.request as request
from tagwire.mpi._comm.state cimport CommState

cdef list _exchange(CommState comm, list outgoing, str call)
