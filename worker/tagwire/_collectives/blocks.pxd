from tagwire._native.buffers cimport Buffer
from tagwire._progress.communicator cimport Communicator


cdef void run_move(Communicator comm, str operation, Buffer outgoing, Buffer incoming, root, str name) except *
