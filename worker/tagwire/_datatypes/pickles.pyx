"""Objects as messages: a pickle, with large arrays beside it in place of copied into it.

A message with arrays is still one valid pickle, of a call `rebuild(pickle, array, ...)` whose arguments are aligned
byte arrays. So anybody can load it, while `unpack` reads the large arguments where they lie.
"""

import pickle
import struct
import sys
from io import BytesIO

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcmp

from tagwire._native.buffers cimport Buffer, buffer_of
from tagwire._datatypes.plain_pickles cimport plain_pickle
from tagwire._datatypes.plain_unpickling cimport plain_value

from tagwire import _tuning as tuning

cdef enum:
    SHORTEST_WITH_ARRAYS = 4096
    ALIGNMENT = 64
    SMALLEST_SHARE = 5  # An array that lies in its message keeps all of that alive, so it must be over a fifth of it.

cdef Py_ssize_t OUT_OF_BAND_FROM = tuning.OUT_OF_BAND_FROM
cdef object dumps = pickle.dumps, loads = pickle.loads
cdef bytes OPENING = pickle.PROTO + b"\x05" + pickle.GLOBAL + b"tagwire._datatypes.pickles\nrebuild\n" + pickle.MARK
cdef bytes CLOSING = pickle.TUPLE + pickle.REDUCE + pickle.STOP
# Before each argument: SHORT_BINBYTES, a length and that much padding; then this.
cdef object ANNOUNCEMENT = struct.Struct("<ccQ")


def rebuild(stream, *arrays):
    return loads(stream, buffers=arrays)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Collector:
    cdef list arrays
    cdef bint saw_read_only

    def __call__(self, buffer):
        view = buffer.raw()
        self.saw_read_only |= view.readonly
        if view.nbytes < OUT_OF_BAND_FROM:
            return True
        if self.arrays is None:
            self.arrays = []
        self.arrays.append(view)
        return False


class WritablePickler(pickle.Pickler):
    """The receiver's copy of a read-only array is its own, so it may as well be writable."""

    def reducer_override(self, value):
        if type(value) is getattr(sys.modules.get("numpy"), "ndarray", None) and not value.flags.writeable:
            return value.copy("K").__reduce_ex__(5)
        return NotImplemented


cpdef object pack(object value):
    """Bytes, or a list of buffers, among which are the value's own large arrays."""
    stream = plain_pickle(value)
    if stream is not None:
        return stream
    cdef Collector collector = Collector.__new__(Collector)
    cdef Py_ssize_t offset = len(OPENING), padding
    stream = dumps(value, 5, buffer_callback=collector)
    if collector.saw_read_only:
        collector, file = Collector.__new__(Collector), BytesIO()
        WritablePickler(file, 5, buffer_callback=collector).dump(value)
        stream = file.getvalue()
    if collector.arrays is None:
        return stream
    pieces = [OPENING]
    for argument in (stream, *collector.arrays):
        padding = -(offset + 2 + ANNOUNCEMENT.size) & (ALIGNMENT - 1)
        before = pickle.SHORT_BINBYTES + bytes([padding]) + bytes(padding)
        before += ANNOUNCEMENT.pack(pickle.POP, pickle.BYTEARRAY8, len(argument))
        pieces += before, argument
        offset += len(before) + len(argument)
    pieces.append(CLOSING)
    return pieces


cpdef bint has_arrays(object data) except -1:
    """Such a message can be loaded only once, since its objects may change the arrays where they lie."""
    cdef Py_buffer start
    if len(data) < SHORTEST_WITH_ARRAYS:
        return False
    PyObject_GetBuffer(data, &start, PyBUF_SIMPLE)
    cdef bint found = start.len > len(OPENING) and memcmp(start.buf, <char*>OPENING, len(OPENING)) == 0
    PyBuffer_Release(&start)
    return found


cpdef object unpack(object data):
    cdef Py_ssize_t offset = len(OPENING), length
    value = NotImplemented
    if type(data) is bytes:
        value = plain_value(<bytes>data, len(<bytes>data))
    elif type(data) is Buffer:
        value = plain_value((<Buffer>data).address, (<Buffer>data).nbytes)
    if value is not NotImplemented:
        return value
    if not has_arrays(data):
        return loads(data)
    view = memoryview(bytearray(data) if memoryview(data).readonly else data).cast("B")
    cdef Py_ssize_t whole = memoryview(view.obj).nbytes  # A collective's message may hold other ranks' objects too.
    arguments = []
    while view[offset] == pickle.SHORT_BINBYTES[0]:
        offset += 2 + view[offset + 1]
        length = ANNOUNCEMENT.unpack_from(view, offset)[2]
        offset += ANNOUNCEMENT.size + length
        argument = view[offset - length : offset]
        is_small = arguments and length * SMALLEST_SHARE <= whole
        arguments.append(memoryview(buffer_of(argument, False).copy(0, length)) if is_small else argument)
    return rebuild(*arguments)


cdef tuple STANDARD = (pack, unpack)


@cython.final
cdef class Codec:
    def __init__(self, *functions):
        self.pack, self.unpack = functions or STANDARD

    cpdef object copy(self, payload):
        if type(payload) is bytes:
            return self.unpack(payload)
        whole = buffer_of(payload, False)
        return self.unpack(whole.copy(0, whole.nbytes))


DEFAULT = Codec()
