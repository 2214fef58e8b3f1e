from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer
from tagwire._engine.operation cimport Operation
from tagwire._progress.communicator cimport Communicator
from tagwire._progress.shortcut cimport Envelope

cdef struct Receipt:
    Envelope envelope  # Also of a message that did not fit.
    int64_t largest_tag  # That the caller can report. A message with a larger one raises, and stays unreceived.

cdef enum:
    UNUSUAL = -2


cdef inline int64_t plain(object number) noexcept:
    """An exact int's value. Anything else is left to the general path, and its error messages."""
    cdef int overflow
    if type(number) is not int:
        return UNUSUAL
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return UNUSUAL if overflow else value


cdef Operation sent_directly(Communicator comm, dest, tag)
cdef bint send_inline(Communicator comm, Buffer data, dest, tag, bint is_object) except -1
cdef void send_object(Communicator comm, object value, object dest, object tag, bint sync, str call) except *
cdef object receive(
    Communicator comm, Buffer room, source, tag, loader, Receipt* receipt, str call, mask=*, timeout=*, Operation after=*
)
cdef object receive_claimed(Communicator comm, Operation probe, Buffer room, loader, Receipt* receipt, str call)
cdef object exchange(
    Communicator comm, Buffer data, dest, sendtag, Buffer room, source, recvtag, loader, Receipt* receipt, str call
)
cpdef int check_tag_fits(int64_t tag, int64_t largest) except -1
