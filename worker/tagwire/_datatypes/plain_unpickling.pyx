"""Reads the pickles that plain_pickles.pyx writes. Setting up `pickle.loads` costs as much as a message."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from tagwire._datatypes.plain_pickles cimport *

cdef struct Reader:
    const unsigned char* at
    const unsigned char* end
    int depth, marks, remembered
    PyObject* stack[MOST_VALUES]  # It owns these and the memo's.
    PyObject* memo[MOST_VALUES]
    int marked[MOST_VALUES]


cdef object plain_value(const char* data, Py_ssize_t length):
    """What `pickle.loads` gives, or NotImplemented for any other pickle, whole or damaged."""
    cdef Reader reader
    if not PROTOCOL_BYTES < length <= LONGEST_PICKLE or <unsigned char>data[0] != PROTO or data[1] != 5:
        return NotImplemented
    reader.at, reader.end = <const unsigned char*>data + PROTOCOL_BYTES, <const unsigned char*>data + length
    reader.depth = reader.marks = reader.remembered = 0
    if reader.at[0] == FRAME:
        reader.at += 1
        if length < OPENING_BYTES or take_number(&reader, 8) != <uint64_t>(length - OPENING_BYTES):
            return NotImplemented
    try:
        while reader.at < reader.end - 1:
            if not read_opcode(&reader):
                return NotImplemented
        is_whole = reader.at == reader.end - 1 and reader.at[0] == STOP and reader.depth == 1 and not reader.marks
        return <object>reader.stack[0] if is_whole else NotImplemented
    finally:
        drop(&reader, 0)
        for index in range(reader.remembered):
            Py_XDECREF(reader.memo[index])


cdef inline uint64_t take_number(Reader* reader, int width) noexcept:
    cdef uint64_t number = 0
    for index in range(width):
        number |= <uint64_t>reader.at[index] << 8 * index
    reader.at += width
    return number


cdef inline bint push(Reader* reader, object value) noexcept:
    if reader.depth == MOST_VALUES:
        return False
    Py_INCREF(value)
    reader.stack[reader.depth] = <PyObject*>value
    reader.depth += 1
    return True


cdef inline void drop(Reader* reader, int depth) noexcept:
    while reader.depth > depth:
        reader.depth -= 1
        Py_XDECREF(reader.stack[reader.depth])


cdef inline int floor_of(Reader* reader) noexcept:
    """An opcode cannot reach below the last mark."""
    return reader.marked[reader.marks - 1] if reader.marks else 0


cdef bint read_opcode(Reader* reader) except -1:
    """At least one byte follows it."""
    cdef int opcode = reader.at[0], first
    reader.at += 1
    if opcode == MEMOIZE:
        if reader.remembered == MOST_VALUES or reader.depth == floor_of(reader):
            return False
        reader.memo[reader.remembered] = reader.stack[reader.depth - 1]
        Py_INCREF(<object>reader.memo[reader.remembered])
        reader.remembered += 1
        return True
    if opcode == MARK and reader.marks < MOST_VALUES:
        reader.marked[reader.marks] = reader.depth
        reader.marks += 1
        return True
    if opcode in (TUPLE, APPENDS, SETITEMS):
        if not reader.marks:
            return False
        reader.marks -= 1
        return gather(reader, opcode, reader.marked[reader.marks])
    if opcode in (APPEND, SETITEM):
        return gather(reader, APPENDS if opcode == APPEND else SETITEMS, reader.depth - (1 if opcode == APPEND else 2))
    if TUPLE1 <= opcode < TUPLE1 + 3:
        return gather(reader, TUPLE, reader.depth - (opcode - TUPLE1 + 1))
    value = read_atom(reader, opcode)
    return value is not NotImplemented and push(reader, value)


cdef object read_atom(Reader* reader, int opcode):
    cdef Py_ssize_t left = reader.end - reader.at, length = reader.at[0]
    cdef uint64_t bits = 0
    cdef double number
    if opcode in (SHORT_BINUNICODE, SHORT_BINBYTES) and length < left:
        reader.at += 1 + length
        if opcode == SHORT_BINBYTES:
            return PyBytes_FromStringAndSize(<const char*>reader.at - length, length)
        return PyUnicode_DecodeUTF8(<char*>reader.at - length, length, "surrogatepass")
    if opcode == BININT1 or (opcode == BININT2 and left >= 2):
        return <int64_t>take_number(reader, 1 if opcode == BININT1 else 2)
    if (opcode == BININT and left >= 4) or (opcode == LONG1 and 0 < length <= 8 and length < left):
        length = 4 if opcode == BININT else take_number(reader, 1)
        return <int64_t>(take_number(reader, length) << 64 - 8 * length) >> 64 - 8 * length
    if opcode == BINFLOAT and left >= 8:
        for _ in range(8):
            bits = bits << 8 | take_number(reader, 1)
        memcpy(&number, &bits, 8)
        return number
    if opcode == BINGET and length < reader.remembered:
        return <object>reader.memo[take_number(reader, 1)]
    if opcode in (NONE, NEWTRUE, NEWFALSE):
        return None if opcode == NONE else opcode == NEWTRUE
    if opcode == EMPTY_LIST:
        return []
    return {} if opcode == EMPTY_DICT else () if opcode == EMPTY_TUPLE else NotImplemented


cdef bint gather(Reader* reader, int opcode, int first) except -1:
    """Makes a tuple of the stack from `first` up, or adds that to the container below."""
    cdef int index, count = reader.depth - first
    if first < floor_of(reader) + (opcode != TUPLE):
        return False
    if opcode == TUPLE:
        items = PyTuple_New(count)
        for index in range(count):
            PyTuple_SET_ITEM(items, index, <object>reader.stack[first + index])  # It takes the stack's reference.
        reader.depth = first
        return push(reader, items)
    container = <object>reader.stack[first - 1]
    if opcode == APPENDS and type(container) is list:
        for index in range(first, reader.depth):
            (<list>container).append(<object>reader.stack[index])
    elif opcode == SETITEMS and type(container) is dict and count % 2 == 0:
        for index in range(first, reader.depth, 2):
            (<dict>container)[<object>reader.stack[index]] = <object>reader.stack[index + 1]
    else:
        return False
    drop(reader, first)
    return True
