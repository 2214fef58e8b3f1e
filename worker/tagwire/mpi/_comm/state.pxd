cimport cython

cimport tagwire._datatypes.arguments as arguments
from tagwire._engine.operation cimport Operation, Scope
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
cimport tagwire._ops.blocking as blocking
cimport tagwire._progress.interrupts as interrupts
from tagwire._progress.communicator cimport Communicator


@cython.final
cdef class CommState:
    cdef readonly Communicator core
    cdef readonly bint is_inter
    cdef readonly int rank, size, peer_count
    cdef int first_peer
    cdef public bint usable, has_job_attributes
    cdef public object name, topology, reaction, plain_handle
    cdef public list members, remote_members, gathered_counts
    cdef public dict attributes, hints, group_creations

    cpdef int destination(self, dest) except -3
    cdef int source(self, source) except -3
    cdef int tag(self, tag, int lowest) except -3
    cpdef int root(self, root) except -3
    cpdef void require_intra(self, str purpose) except *
    cpdef object run(self, work, str call, op=*)
    cpdef Operation start(self, work)


@cython.locals(comm=CommState)
cpdef CommState live(handle)
