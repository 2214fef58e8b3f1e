from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

from tagwire.core.operation cimport Operation
from tagwire.runtime.channel cimport Channel
from tagwire.runtime.shortcut cimport Envelope

cdef enum:
    UNUSUAL = -2


cdef inline int64_t plain(object number) noexcept:
    """An exact int's value. Anything else is left to the general path, and its error messages."""
    cdef int overflow
    if type(number) is not int:
        return UNUSUAL
    cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
    return UNUSUAL if overflow else value


cdef Envelope envelope_of(Channel channel, Operation receive) except *
cdef void put_back_if_interrupted(Channel channel, Envelope* envelope, object data) except *
cdef Operation sent_directly(Channel channel, dest, tag)
cdef void send_object(Channel channel, object value, object dest, object tag, bint sync, str call) except *
cdef object receive_object(Channel channel, source, tag, mask, timeout, bint always_load, Envelope* envelope, str call=*)
