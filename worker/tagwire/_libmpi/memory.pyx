"""Reading and writing C's memory, and calling its functions. memory.pyi documents it."""

from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memcpy, strlen

from tagwire._datatypes.pointers cimport number_in
from tagwire._datatypes.regions cimport memory_of

from tagwire import _constants as c
from tagwire._errors import error

ctypedef int (*Function)(long, long, long, long, long, long, long, long) noexcept


cdef void* checked(long address) except NULL:
    if not address:
        raise error(c.ERR_ARG, "an argument that must point to something is a null pointer")
    return <void*>address


cpdef list integers(long address, Py_ssize_t count, bint is_wide=False):
    if count < 0:
        raise error(c.ERR_COUNT, f"an array cannot have {count} items")
    cdef void* numbers = checked(address) if count else NULL
    cdef Py_ssize_t index
    return [number_in(numbers, index, is_wide) for index in range(count)]


cpdef void put_integers(long address, list values, bint is_wide=False) except *:
    cdef Py_ssize_t index
    for index in range(len(values)):
        if is_wide:
            (<long*>checked(address))[index] = values[index]
        else:
            (<int*>checked(address))[index] = values[index]


cpdef str text(long address):
    return (<char*>address)[: strlen(<char*>address)].decode("utf-8", "surrogateescape") if address else ""


def texts(long address, Py_ssize_t count=-1):
    cdef list found = []
    while address and len(found) != count and (<long*>address)[len(found)]:
        found.append(text((<long*>address)[len(found)]))
    return found


cpdef Py_ssize_t put_text(long address, str value, Py_ssize_t room) except -1:
    if room <= 0:
        return 0
    cdef bytes encoded = value.encode("utf-8", "surrogateescape")[: room - 1]
    memcpy(checked(address), PyBytes_AS_STRING(encoded), len(encoded) + 1)
    return len(encoded)


def call(long function, *arguments):
    """It keeps the GIL, which the library's callbacks may count on if their caller had it."""
    cdef long[8] words
    for index in range(8):
        argument = arguments[index] if index < len(arguments) else 0
        words[index] = argument if isinstance(argument, int) else <long>memory_of(argument, False).address
    return (<Function>checked(function))(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7])
