from tagwire._native.buffers cimport Buffer
from tagwire.runtime.channel cimport Channel

# Takes a collective's first steps, and returns a schedule for what is left, or None.
ctypedef object (*Begin)(Channel channel, Buffer operand, Buffer result, object first, object second)

cdef object run_from(
    Channel channel, str name, Begin begin, Buffer operand, Buffer result, first, second, op=*, epilogue=*
)
