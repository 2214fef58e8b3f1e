from tagwire._native.buffers cimport Buffer
from tagwire._progress.communicator cimport Communicator


cdef void run_short_allreduce(Communicator comm, Buffer own, Buffer out, how, str name) except *
cdef void run_short_barrier(Communicator comm, str name) except *
cdef void run_short_bcast(Communicator comm, Buffer data, root, str name) except *
cdef void run_short_reduce(Communicator comm, Buffer own, Buffer out, how, root, str name) except *
