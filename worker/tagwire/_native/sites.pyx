"""Call sites. sites.pyi documents them.

A table maps each instruction that has been seen in a stack to its site. It keeps the instruction's code alive, so an
address never comes to mean another. When it is full, new instructions are at site 0.

One instruction can make calls of several names, as when it runs a C library. In a job that records its calls, each
further name has a site of its own, and the instruction is at that of its latest call.
"""

from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc

from tagwire_common.protocol.observations import MOST_SITES
from tagwire_common.protocol.views import DEEPEST_SEARCH, LIBRARY_FILE, Frame

cdef extern from "sites.h":
    void* innermost_frame()
    void* outer_frame(void* frame)
    PyObject* frame_code(void* frame)
    int frame_offset(void* frame)

cdef extern from "Python.h":
    ctypedef struct PyCodeObject:
        PyObject* co_filename
    int PyCode_Addr2Location(PyCodeObject* code, int offset, int* line, int* column, int* last_line, int* last_column)
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    SLOT_BITS = 14
    MOST_INSTRUCTIONS = 12_000

cdef enum:  # Whose code it is.
    TAGWIRE = 0
    LIBRARY = 1
    PROGRAM = 2

cdef struct Instruction:
    PyObject* code
    int offset
    short owner, site

own_files = ()

cdef Figures* figures = <Figures*>calloc(MOST_SITES + 1, sizeof(Figures))
cdef Instruction[1 << SLOT_BITS] table
cdef Instruction unlisted = Instruction(NULL, 0, PROGRAM, -1)
cdef int instructions = 0, deepest = DEEPEST_SEARCH
cdef list frames = [None]
cdef dict numbers = {}, owners = {}
cdef short* shifts = <short*>calloc(MOST_SITES + 1, sizeof(short))  # From each first site to the present one.

if figures == NULL or shifts == NULL:
    raise MemoryError


cpdef int here() noexcept:
    cdef int site = find_site()
    return site + shifts[site]


cdef inline int find_site() noexcept:
    cdef void* frame = innermost_frame()
    cdef Instruction* instruction = &unlisted if frame == NULL else instruction_of(frame)
    return instruction.site if instruction.owner == PROGRAM and instruction.site > 0 else search_from(frame)


cdef int search_from(void* frame) noexcept:
    cdef Instruction* library = NULL
    cdef Instruction* instruction
    for _ in range(deepest):
        if frame == NULL:
            break
        instruction = instruction_of(frame)
        if instruction.owner == PROGRAM:
            return site_of(instruction)
        if instruction.owner == LIBRARY and library == NULL:
            library = instruction
        frame = outer_frame(frame)
    return 0 if library == NULL else site_of(library)


cdef bint is_program(code) except -1:
    return owner_of(code) == PROGRAM


cdef inline Instruction* instruction_of(void* frame) noexcept:
    cdef PyObject* code = frame_code(frame)
    cdef int offset = frame_offset(frame)
    cdef uint64_t slot = (<uint64_t>code + offset) * <uint64_t>0x9E37_79B9_7F4A_7C15 >> (64 - SLOT_BITS)
    while table[slot].code != code or table[slot].offset != offset:
        if table[slot].code == NULL:
            return add(&table[slot], code, offset)
        slot = (slot + 1) & ((1 << SLOT_BITS) - 1)
    return &table[slot]


cdef Instruction* add(Instruction* slot, PyObject* code, int offset) noexcept:
    global instructions
    cdef int owner
    try:
        owner = owner_of(<object>code)
    except (RecursionError, MemoryError):
        return &unlisted
    if instructions == MOST_INSTRUCTIONS or slot.code != NULL:
        return &unlisted
    instructions += 1
    Py_INCREF(<object>code)
    slot[0] = Instruction(code, offset, owner, 0)
    return slot


cdef int owner_of(code) except -1:
    file = <object>(<PyCodeObject*>code).co_filename
    owner = owners.get(file) if type(file) is str else PROGRAM
    if owner is not None:
        return owner
    cdef bint collecting = PyGC_Disable()  # A finalizer could call MPI, or let in a thread that does.
    try:
        if len(owners) == MOST_INSTRUCTIONS:
            owners.clear()
        owner = TAGWIRE if file.startswith(own_files) else LIBRARY if LIBRARY_FILE.search(file) else PROGRAM
        return owners.setdefault(file, owner)
    finally:
        if collecting:
            PyGC_Enable()


cdef inline int site_of(Instruction* instruction) noexcept:
    if not instruction.site:
        number(instruction)
    return max(instruction.site, 0)


cdef void number(Instruction* instruction) noexcept:
    """One call can be several instructions, which have the same position in the source."""
    cdef int line, column, last_line, last_column
    cdef bint collecting = PyGC_Disable()
    try:
        code = <object>instruction.code
        PyCode_Addr2Location(<PyCodeObject*>code, instruction.offset, &line, &column, &last_line, &last_column)
        key = code.co_filename, line, column, last_line, last_column
        if key not in numbers and len(frames) <= MOST_SITES:
            numbers[key] = len(frames)
            frames.append(Frame(code.co_filename, max(line, 0), code.co_name))
        instruction.site = numbers.get(key, -1)
    finally:
        if collecting:
            PyGC_Enable()


cdef int count_call(str call) noexcept:
    """Returns its site."""
    cdef int first = find_site(), site = first + shifts[first]
    if figures[site].call != <PyObject*>call and figures[site].call != NULL and first:
        site = site_for_name(first, call)
        shifts[first] = site - first
    cdef PyObject* former = figures[site].call
    figures[site].calls += 1
    if former != <PyObject*>call:
        Py_INCREF(call)
        figures[site].call = <PyObject*>call
        Py_XDECREF(former)
    return site


cdef int site_for_name(int first, str call) noexcept:
    """Half of the sites are kept for other lines."""
    cdef bint collecting = PyGC_Disable()
    try:
        key = first, call
        if key not in numbers and call != <str>figures[first].call and len(frames) <= MOST_SITES // 2:
            numbers[key] = len(frames)
            frames.append(frames[first])
        return numbers.get(key, first)
    finally:
        if collecting:
            PyGC_Enable()


cpdef str call_at(int site):
    return "" if figures[site].call == NULL else <str>figures[site].call


cpdef void count_received(int site, int64_t nbytes) noexcept:
    figures[site].received_bytes += nbytes


def count():
    return len(frames) - 1


def frame_of(int site):
    return frames[site]


def figures_of(int site):
    cdef Figures* own = &figures[site]
    return {
        "calls": own.calls, "sent_bytes": own.sent_bytes, "received_bytes": own.received_bytes,
        "waiting_ns": own.waiting_ns, "computing_ns": own.computing_ns, "open_requests": own.open_requests,
    }
