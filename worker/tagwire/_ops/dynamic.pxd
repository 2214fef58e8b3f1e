cimport tagwire._native.states as states
cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.sends as sends
cimport tagwire._progress.calls as calls
from tagwire._engine.operation cimport Operation
from tagwire._progress.communicator cimport Communicator

cpdef object ask(Communicator comm, object call, str name, object send)
cpdef object ask_together(Communicator comm, int root, object call, str name, object send)
cpdef Operation request_for(Communicator comm, object call, bint is_collective)
