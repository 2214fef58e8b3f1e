cimport cython
from libc.stdint cimport int64_t

cimport tagwire._collectives.execution as execution
from tagwire._collectives.execution cimport Execution
cimport tagwire._collectives.schedules as schedules
cimport tagwire._engine.operation as operation
from tagwire._native.arithmetic cimport Reduction
from tagwire._native.buffers cimport Buffer, Exported
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.collectives as collectives
from tagwire._progress.communicator cimport Communicator

cdef int INTER_ROOT
cdef dict IDLE

cpdef int root_in_tag(Communicator comm, int root) except -1
cpdef Execution stand_by(Communicator comm, str name)
cpdef Execution bcast(Communicator comm, Buffer data, int root)
cpdef Execution gather(Communicator comm, Buffer data, int root)
cpdef Execution scatter(Communicator comm, Buffer data, int root)
cpdef Execution gatherv(Communicator comm, data, int root)
cpdef Execution scatterv(Communicator comm, data, int root)
cpdef Execution reduce(Communicator comm, Buffer data, Reduction reduction, int root)
cpdef Execution allgather(Communicator comm, Buffer send, Buffer recv)
cpdef Execution allgatherv(Communicator comm, Buffer send, list recv)
cpdef Execution alltoall(Communicator comm, Exported send, Exported recv)
cpdef Execution alltoallv(Communicator comm, list send, list recv)
cpdef Execution allreduce(Communicator comm, Buffer send, Buffer recv, Reduction reduction)
@cython.locals(length=int64_t, total=int64_t)
cpdef Execution reduce_scatter(Communicator comm, Buffer send, Buffer recv, list lengths, Reduction reduction)
cdef Execution _rooted(Communicator comm, int form, data, bint is_sent, int64_t block, int root, Reduction reduction)
cdef Execution _both_ways(Communicator comm, int form, send, recv, int64_t block, int64_t signature, Reduction reduction)
cdef Execution _relaying(Execution prepared)
cdef int64_t _block_of(Communicator comm, Buffer data, int root) except -1
cdef int64_t _signature_of(Communicator comm, int64_t sent, int64_t received) except -1
