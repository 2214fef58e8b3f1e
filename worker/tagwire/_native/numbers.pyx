"""The table from the numbers of MPICH's ABI to handles, and from states to numbers. `handles` says what is listed.

A number that is given out has its kind's bits, a mark, and a serial number, whose low bits are its place in the table.
Serial numbers only count up, and skip those whose place is taken. So a lookup needs no search, and the number of an
object that was freed stays invalid for a long time. An `Entry*` is good until the next `add`.
"""

from libc.stdint cimport uint32_t
from libc.stdlib cimport calloc, free

cdef enum:
    FIRST_SERIAL = 16  # MPICH's pair types have the mark too.
    SERIALS = 1 << 26
    CONSTANT_BITS = 9

cdef uint32_t MADE = 0x8000_0000U
cdef uint32_t MADE_FILE = 0x4000_0000U  # A file's handle is a pointer, and only a positive one widens without doubt.

cdef Py_ssize_t in_use = 0
cdef Entry[1 << CONSTANT_BITS] constants
cdef Entry* made = NULL
cdef uint32_t capacity = 0, serial = 0
cdef dict by_state = {}


cdef inline Entry* place_of_constant(int number) noexcept:
    cdef uint32_t place = <uint32_t>(<uint32_t>number * 0x9E37_79B1U) >> (32 - CONSTANT_BITS)
    while constants[place].number != number and constants[place].handle != NULL:
        place = (place + 1) & ((1 << CONSTANT_BITS) - 1)
    return &constants[place]


cdef Entry* entry_of(int number) noexcept:
    cdef Entry* entry = &made[number & (capacity - 1)] if capacity else NULL
    if entry == NULL or entry.number != number:
        entry = place_of_constant(number)
    return NULL if entry.handle == NULL else entry


cdef Entry* entry_for(void* state) noexcept:
    number = by_state.get(<size_t>state)
    return NULL if number is None else entry_of(number)


cdef Entry* add(int kind, void* state, PyObject* handle) except NULL:
    global serial, in_use
    if 2 * in_use >= capacity:
        grow()
    serial = max((serial + 1) % SERIALS, <uint32_t>FIRST_SERIAL)
    while made[serial & (capacity - 1)].handle != NULL:
        serial = max((serial + 1) % SERIALS, <uint32_t>FIRST_SERIAL)
    cdef int number = <int>((MADE if kind else MADE_FILE) | kind | serial)
    by_state[<size_t>state] = number
    in_use += 1
    made[serial & (capacity - 1)] = Entry(number, 0, False, handle, state)
    return &made[serial & (capacity - 1)]


cdef int grow() except -1:
    global made, capacity
    cdef uint32_t larger = max(2 * capacity, <uint32_t>256), place
    cdef Entry* table = <Entry*>calloc(larger, sizeof(Entry)) if larger <= SERIALS else NULL
    if table == NULL:
        raise MemoryError(f"there is no room for more than {in_use} MPI objects; free those that are no longer needed")
    for place in range(capacity):
        if made[place].handle != NULL:
            table[made[place].number & (larger - 1)] = made[place]
    free(made)
    made, capacity = table, larger
    return 0


cdef Entry* add_constant(int number, void* state, PyObject* handle) except NULL:
    cdef Entry* entry = place_of_constant(number)
    by_state[<size_t>state] = number
    entry[0] = Entry(number, 0, False, handle, state)
    return entry


cdef void remove(int number) noexcept:
    global in_use
    cdef Entry* entry = &made[number & (capacity - 1)]
    if by_state is not None:  # Python clears it as it exits.
        by_state.pop(<size_t>entry.state, None)
    entry[0] = Entry(0, 0, False, NULL, NULL)
    in_use -= 1
