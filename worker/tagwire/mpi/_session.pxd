cimport tagwire._datatypes.arguments as arguments
cimport tagwire._native.handles as handles
cimport tagwire.mpi._comm.common as common
cimport tagwire.mpi._group as _group
cimport tagwire.mpi._handles as _handles
cimport tagwire.mpi._info as _info

cdef list _members_in(session, pset_name)
