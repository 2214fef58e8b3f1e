cimport tagwire._datatypes.arguments as arguments
cimport tagwire.mpi._comm.state as state
from tagwire.mpi._comm.state cimport CommState
from tagwire.mpi._comm.topologies cimport Graph, Grid

cdef Grid _grid(comm)
cdef Graph _graph(comm)
cdef object _checked_rank(CommState comm, rank)
