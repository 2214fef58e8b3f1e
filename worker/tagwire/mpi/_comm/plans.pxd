cimport cython
from libc.stdint cimport int64_t

from tagwire._collectives.execution cimport Execution
cimport tagwire._datatypes.arguments as arguments
from tagwire._datatypes.regions cimport Region
cimport tagwire._datatypes.specs as specs
from tagwire._native.arithmetic cimport Reduction
cimport tagwire._native.buffers as buffers
cimport tagwire._ops.collectives as collectives
cimport tagwire._ops.inter_collectives as inter_collectives
cimport tagwire.mpi._comm.inter_plans as inter_plans
from tagwire.mpi._comm.state cimport CommState
cimport tagwire.mpi._data.op as operations

cpdef Execution barrier(CommState comm)
cpdef Execution bcast(CommState comm, buf, root)
cpdef Execution gather(CommState comm, sendbuf, recvbuf, root)
cpdef Execution gatherv(CommState comm, sendbuf, recvbuf, root)
cpdef Execution scatter(CommState comm, sendbuf, recvbuf, root)
cpdef Execution scatterv(CommState comm, sendbuf, recvbuf, root)
cpdef Execution allgather(CommState comm, sendbuf, recvbuf)
cpdef Execution allgatherv(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoall(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoallv(CommState comm, sendbuf, recvbuf)
cpdef Execution alltoallw(CommState comm, sendbuf, recvbuf)
cpdef Execution neighbor_allgather(CommState comm, sendbuf, recvbuf)
cpdef Execution neighbor_allgatherv(CommState comm, sendbuf, recvbuf)
cpdef Execution neighbor_alltoall(CommState comm, sendbuf, recvbuf)
cpdef Execution neighbor_alltoallv(CommState comm, sendbuf, recvbuf)
cpdef Execution neighbor_alltoallw(CommState comm, sendbuf, recvbuf)
cpdef Execution allreduce(CommState comm, sendbuf, recvbuf, op)
cpdef Execution scan(CommState comm, sendbuf, recvbuf, op)
cpdef Execution exscan(CommState comm, sendbuf, recvbuf, op)
cpdef Execution reduce_scatter_block(CommState comm, sendbuf, recvbuf, op)
cpdef Execution reduce(CommState comm, sendbuf, recvbuf, op, root)
@cython.locals(total=object)
cpdef Execution reduce_scatter(CommState comm, sendbuf, recvbuf, recvcounts, op)
cdef Region _own(CommState comm, spec, bint writable, bint may_be_in_place=*)
cdef Region _equal_blocks(CommState comm, spec, bint writable)
cdef Region _unless_same(Region send, Region recv)
cdef Reduction _how(op, Region items)
cdef Region _operand(sendbuf, Region recv, int64_t count)
cdef bint _scatters_in_place(CommState comm, sendbuf) except -1
cdef Execution _reduce_scatter(CommState comm, Region send, Region recv, list lengths, op)
cdef list _block_for_each(spec, bint writable, list edges)
cdef Execution _among_neighbors(CommState comm, list send, list recv)
