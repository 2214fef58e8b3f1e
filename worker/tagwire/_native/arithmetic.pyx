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

NUMBERS = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "f16")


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
            return found
        entry += 1
    if operation not in ("MINLOC", "MAXLOC") or len(types) != 2 or not set(types).issubset(NUMBERS):
        return None
    value, index = types
    found.pair = PairType(operation == "MAXLOC", int(value[1:]), int(index[1:]), ord(value[0]), ord(index[0]))
    return found
