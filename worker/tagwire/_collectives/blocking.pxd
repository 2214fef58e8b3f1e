from tagwire._native.buffers cimport Buffer
from tagwire._progress.communicator cimport Communicator

# Takes a collective's first steps, and returns a schedule for what is left, or None.
ctypedef object (*Begin)(Communicator comm, Buffer operand, Buffer result, object first, object second)

cdef object run_from(
    Communicator comm, str name, Begin begin, Buffer operand, Buffer result, first, second, op=*, epilogue=*
)
