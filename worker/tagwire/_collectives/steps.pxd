from tagwire._native.buffers cimport Buffer
from tagwire.runtime.channel cimport Channel


cdef void run_short_allreduce(Channel channel, Buffer own, Buffer out, how, str name) except *
cdef void run_short_barrier(Channel channel, str name) except *
cdef void run_short_bcast(Channel channel, Buffer data, root, str name) except *
cdef void run_short_reduce(Channel channel, Buffer own, Buffer out, how, root, str name) except *
