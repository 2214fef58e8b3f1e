"""Writes the pickle of a small value made of built-in types. Setting up `pickle.dumps` costs as much as a message."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    void* PyUnicode_DATA(object text)

cdef struct Writer:
    int length, values_left, remembered
    void* memo[MOST_VALUES]
    char[LONGEST_PICKLE] out


cpdef bytes plain_pickle(object value):
    """What `pickle.dumps(value, 5)` gives, or None for a value that is not small and plain."""
    cdef Writer writer
    writer.length, writer.values_left, writer.remembered = OPENING_BYTES, MOST_VALUES, 0
    if not write_value(&writer, value):
        return None
    put(&writer, STOP)
    cdef int end = writer.length, body = end - OPENING_BYTES
    cdef int start = 0 if body >= SHORTEST_FRAME else OPENING_BYTES - PROTOCOL_BYTES
    writer.length = start
    put_number(&writer, PROTO, 5, 1)
    if start == 0:
        put_number(&writer, FRAME, body, 8)
    return PyBytes_FromStringAndSize(&writer.out[start], end - start)


cdef inline void put(Writer* writer, int byte) noexcept:
    writer.out[writer.length] = <char>byte
    writer.length += 1


cdef inline void put_number(Writer* writer, int opcode, uint64_t number, int width) noexcept:
    put(writer, opcode)
    for index in range(width):
        put(writer, number >> 8 * index)


cdef inline void remember(Writer* writer, object value) noexcept:
    writer.memo[writer.remembered] = <void*>value
    writer.remembered += 1
    put(writer, MEMOIZE)


cdef inline int recall(Writer* writer, object value) noexcept:
    cdef int index
    for index in range(writer.remembered):
        if writer.memo[index] == <void*>value:
            return index
    return -1


cdef bint write_value(Writer* writer, object value) except -1:
    cdef int known
    writer.values_left -= 1
    if writer.values_left < 0:
        return False
    if type(value) is int:
        return write_integer(writer, value)
    if type(value) is float:
        write_float(writer, value)
    elif value is None:
        put(writer, NONE)
    elif type(value) is bool:
        put(writer, NEWTRUE if value is True else NEWFALSE)
    elif (known := recall(writer, value)) >= 0:
        put_number(writer, BINGET, known, 1)
    elif type(value) is str and PyUnicode_IS_COMPACT_ASCII(value):
        return write_text(writer, value, SHORT_BINUNICODE, <char*>PyUnicode_DATA(value), len(<str>value))
    elif type(value) is bytes:
        return write_text(writer, value, SHORT_BINBYTES, <bytes>value, len(<bytes>value))
    elif type(value) is tuple:
        return len(<tuple>value) <= writer.values_left and write_tuple(writer, <tuple>value)
    elif type(value) is list:
        return len(<list>value) <= writer.values_left and write_list(writer, <list>value)
    else:
        return type(value) is dict and 2 * len(<dict>value) <= writer.values_left and write_dict(writer, <dict>value)
    return True


cdef bint write_integer(Writer* writer, object value) except -1:
    cdef int overflow, width = 4
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
    while width < 8 and number >> 8 * width - 1 not in (0, -1):
        width += 1
    if 0 <= number <= 0xFFFF:
        put_number(writer, BININT1 if number <= 0xFF else BININT2, number, 1 if number <= 0xFF else 2)
    elif width == 4:
        put_number(writer, BININT, number, width)
    else:
        put(writer, LONG1)
        put_number(writer, width, number, width)
    return not overflow


cdef void write_float(Writer* writer, double number) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &number, 8)
    put(writer, BINFLOAT)
    for shift in range(56, -1, -8):
        put(writer, bits >> shift)


cdef bint write_text(Writer* writer, object value, int opcode, const char* text, Py_ssize_t length) noexcept:
    if length > LONGEST_TEXT:
        return False
    put_number(writer, opcode, length, 1)
    memcpy(&writer.out[writer.length], text, length)
    writer.length += length
    remember(writer, value)
    return True


cdef bint write_tuple(Writer* writer, tuple items) except -1:
    if not items:
        put(writer, EMPTY_TUPLE)
        return True
    if len(items) > 3:
        put(writer, MARK)
    for item in items:
        if not write_value(writer, item):
            return False
    if recall(writer, items) >= 0:  # It holds itself.
        return False
    put(writer, TUPLE if len(items) > 3 else TUPLE1 + len(items) - 1)
    remember(writer, items)
    return True


cdef bint write_list(Writer* writer, list items) except -1:
    begin_container(writer, EMPTY_LIST, items, len(items))
    for item in items:
        if not write_value(writer, item):
            return False
    if items:
        put(writer, APPENDS if len(items) > 1 else APPEND)
    return True


cdef bint write_dict(Writer* writer, dict items) except -1:
    begin_container(writer, EMPTY_DICT, items, len(items))
    for key, item in items.items():
        if not (write_value(writer, key) and write_value(writer, item)):
            return False
    if items:
        put(writer, SETITEMS if len(items) > 1 else SETITEM)
    return True


cdef inline void begin_container(Writer* writer, int opcode, object container, Py_ssize_t count) noexcept:
    put(writer, opcode)
    remember(writer, container)
    if count > 1:
        put(writer, MARK)
