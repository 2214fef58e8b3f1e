from tagwire._native.buffers cimport Buffer
from tagwire.runtime.channel cimport Channel


cdef void run_move(Channel channel, str operation, Buffer outgoing, Buffer incoming, root, str name) except *
