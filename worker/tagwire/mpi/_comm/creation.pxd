cimport tagwire._datatypes.arguments as arguments
cimport tagwire._ops.communicators as communicators
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._group as _group
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._info as _info
