from tagwire._collectives.execution cimport Execution
from tagwire._datatypes.regions cimport Region
cimport tagwire._datatypes.specs as specs
cimport tagwire._native.states as states
cimport tagwire._ops.inter_collectives as collectives
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._data.op as operations

cpdef Execution bcast(CommState comm, buf, root)
cpdef Execution gather(CommState comm, sendbuf, recvbuf, root)
cpdef Execution gatherv(CommState comm, sendbuf, recvbuf, root)
cpdef Execution scatter(CommState comm, sendbuf, recvbuf, root)
cpdef Execution scatterv(CommState comm, sendbuf, recvbuf, root)
cpdef Execution reduce(CommState comm, sendbuf, recvbuf, op, root)
cpdef Execution allgather(CommState comm, sendbuf, recvbuf)
cpdef Execution allgatherv(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoall(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoallv(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoallw(CommState comm, sendbuf, recvbuf)
cpdef Execution allreduce(CommState comm, sendbuf, recvbuf, op)
cdef Region _operand(CommState comm, spec, bint writable, int blocks)
cdef object _given(CommState comm, spec, code)
cdef Region _own(CommState comm, spec, bint writable)
cdef Region _equal_blocks(CommState comm, spec, bint writable)
cdef list _blocks(CommState comm, spec, bint writable)
