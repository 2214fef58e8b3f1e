"""Applies the loops of kernels.h to buffers. arithmetic.pyi documents it."""

cimport cython

cdef extern from "kernels.h" nogil:
    ctypedef void (*KernelLoop)(const char* left, const char* right, char* out, size_t nbytes) noexcept nogil
    ctypedef struct KernelEntry:
        const char* name
        KernelLoop baseline, avx2
    ctypedef struct PairType:
        bint is_maximum
        int value_size, index_size
        char value_kind, index_kind
    const KernelEntry* KERNELS
    bint has_avx2()
    void locate(PairType pair, const char* left, const char* right, char* out, size_t nbytes)

cdef enum:
    RELEASE_GIL_FROM = 4 << 20
    STAGED_BYTES = 8 << 10
    PAIRS = 1 << 16  # In the code of a kernel that is not in the table.

NUMBERS = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "f16")
LOCATING = ("MINLOC", "MAXLOC")

cdef dict by_code = {}


cdef class Reduction:
    cpdef void combine(self, Buffer left, Buffer right, Buffer out) except *:
        raise NotImplementedError


@cython.final
cdef class Kernel(Reduction):
    cdef KernelLoop loop  # NULL for a pair that MPI has no name for.
    cdef PairType pair

    cpdef void combine(self, Buffer left, Buffer right, Buffer out) except *:
        if not left.nbytes == right.nbytes == out.nbytes:
            raise ValueError(f"{left.nbytes} and {right.nbytes} bytes cannot be combined into {out.nbytes}")
        if out.nbytes < RELEASE_GIL_FROM:
            self.combine_in_pieces(left, right, out)
        else:
            with nogil:
                self.combine_in_pieces(left, right, out)

    cdef void combine_in_pieces(self, Buffer left, Buffer right, Buffer out) noexcept nogil:
        """Memory with gaps is packed a piece at a time, which stays in the cache. Any other is one piece."""
        cdef char[STAGED_BYTES] first, second
        cdef bint is_plain = left.address != NULL and right.address != NULL and out.address != NULL
        cdef Py_ssize_t at = 0, length = out.nbytes if is_plain else STAGED_BYTES // self.itemsize * self.itemsize
        cdef char* a
        cdef char* b
        cdef char* result
        while at < out.nbytes:
            length = min(length, out.nbytes - at)
            a, b = packed(left, at, length, first), packed(right, at, length, second)
            result = &first[0] if out.address == NULL else out.address + at
            if self.loop != NULL:
                self.loop(a, b, result, length)
            else:
                locate(self.pair, a, b, result, length)
            if out.address == NULL:
                out.write(at, result, length)
            at += length


cdef inline char* packed(Buffer operand, Py_ssize_t at, Py_ssize_t length, char* room) noexcept nogil:
    if operand.address != NULL:
        return operand.address + at
    operand.read(at, room, length)
    return room


def kernel(str operation, str item, bint use_avx2=True):
    cdef Kernel found = Kernel()
    cdef const KernelEntry* entry = KERNELS
    cdef list types = item.split("_")
    found.name, found.itemsize = f"{operation} {item}", sum([int(each[1:]) for each in types])
    cdef bytes name = found.name.encode()
    while entry.name != NULL:
        if name == entry.name:
            found.loop = entry.avx2 if use_avx2 and has_avx2() else entry.baseline
            found.code = 1 + (entry - KERNELS)
            return found
        entry += 1
    if operation not in LOCATING or len(types) != 2 or not set(types).issubset(NUMBERS):
        return None
    value, index = types
    found.pair = PairType(operation == "MAXLOC", int(value[1:]), int(index[1:]), ord(value[0]), ord(index[0]))
    found.code = PAIRS | LOCATING.index(operation) << 8 | NUMBERS.index(value) << 4 | NUMBERS.index(index)
    return found


cpdef Reduction kernel_with_code(long long code):
    found = by_code.get(code)
    if found is None:
        name = name_with_code(code)
        if name is not None:
            found = by_code[code] = kernel(*name.split())
    return found


cdef str name_with_code(long long code):
    cdef const KernelEntry* entry = KERNELS
    if code >> 9 == PAIRS >> 9 and max(code >> 4 & 15, code & 15) < len(NUMBERS):
        return f"{LOCATING[code >> 8 & 1]} {NUMBERS[code >> 4 & 15]}_{NUMBERS[code & 15]}"
    while entry.name != NULL and 1 + (entry - KERNELS) != code:
        entry += 1
    return None if entry.name == NULL else entry.name.decode()
