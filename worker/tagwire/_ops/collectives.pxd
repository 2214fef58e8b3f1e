cimport cython
from libc.stdint cimport int64_t

cimport tagwire._collectives.execution as execution
from tagwire._collectives.execution cimport Execution
cimport tagwire._collectives.schedules as schedules
from tagwire._collectives.schedules cimport Schedule
cimport tagwire._engine.operation as operation
from tagwire._native.arithmetic cimport Reduction
from tagwire._native.buffers cimport Buffer, Exported
cimport tagwire._native.headers as headers
from tagwire._progress.teams cimport Team

cpdef Execution barrier(Team team)
cpdef Execution bcast(Team team, Buffer data, int root)
cpdef Execution gather(Team team, Buffer send, Buffer recv, int root)
cpdef Execution scatter(Team team, Buffer send, Buffer recv, int root)
cpdef Execution allgather(Team team, Buffer send, Buffer recv)
cpdef Execution alltoall(Team team, Exported send, Exported recv)
cpdef Execution gatherv(Team team, Buffer send, list recv, int root)
cpdef Execution scatterv(Team team, list send, Buffer recv, int root)
@cython.locals(block=Buffer)
cpdef Execution allgatherv(Team team, Buffer send, list recv)
cpdef Execution alltoallv(Team team, list send, list recv)
cpdef Execution neighbor_exchange(Team team, Schedule schedule, list send, list recv)
cpdef Execution reduce(Team team, Buffer send, Buffer recv, Reduction reduction, int root)
cpdef Execution allreduce(Team team, Buffer send, Buffer recv, Reduction reduction)
cpdef Execution scan(Team team, Buffer send, Buffer recv, Reduction reduction)
cpdef Execution exscan(Team team, Buffer send, Buffer recv, Reduction reduction)
@cython.locals(length=int64_t, longest=int64_t, total=int64_t)
cpdef Execution reduce_scatter(Team team, Buffer send, Buffer recv, list lengths, Reduction reduction)
@cython.locals(block=Py_ssize_t, each=Py_ssize_t)
cpdef list equal_blocks(Exported whole, Py_ssize_t count)
cdef Execution _signed(Execution prepared, int64_t signature)
@cython.locals(block=Buffer, longest=int64_t)
cdef int64_t _longest(list blocks) except -1
