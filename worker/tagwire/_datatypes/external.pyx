"""The standard's portable representation, "external32": big-endian values of fixed sizes, without padding."""

from libc.float cimport LDBL_MANT_DIG
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from tagwire._datatypes.layouts cimport Basic, Block

from tagwire import _constants as c
from tagwire._errors import error

cdef extern from "<endian.h>":
    uint16_t htobe16(uint16_t value)
    uint32_t htobe32(uint32_t value)
    uint64_t htobe64(uint64_t value)

cdef enum:
    X87_DIGITS = 64
    QUAD_DIGITS = 113
    TOP_EXPONENT = 0x7FFF  # That of infinities and NaNs, in both formats.

cdef uint64_t ONE = 1

cdef struct Cursor:
    const char* source
    char* target
    bint outward

cdef struct Level:  # Of the walk through a layout: `repeats` more times all its blocks, from `index` on.
    void* layout
    int64_t repeats
    Py_ssize_t index


cpdef Buffer convert(Layout layout, int64_t count, Buffer data, bint outward):
    cdef Buffer result = Buffer.__new__(Buffer, count * (layout.external_size if outward else layout.size))
    if data.nbytes < count * (layout.size if outward else layout.external_size):
        raise IndexError(f"{data.nbytes} bytes are too few for {count} items")
    if data.address == NULL:
        data = data.copy(0, data.nbytes)
    cdef Cursor cursor = Cursor(data.address, result.address, outward)
    if result.nbytes:
        walk(&cursor, layout, count)
    return result


cdef int walk(Cursor* cursor, Layout layout, int64_t repeats) except -1:
    """Without recursion, since a type may be nested to any depth."""
    cdef Level* levels = NULL
    cdef Level* level
    cdef Py_ssize_t depth = 0, capacity = 0
    cdef Block block
    try:
        while True:
            if len(layout.values) == 1:
                convert_values(cursor, layout.first, repeats * layout.elements)
            else:
                if depth == capacity:
                    capacity = 2 * capacity + 8
                    level = <Level*>realloc(levels, capacity * sizeof(Level))
                    if level == NULL:
                        raise MemoryError("no memory to convert this datatype")
                    levels = level
                levels[depth] = Level(<void*>layout, repeats, 0)
                depth += 1
            while depth and not levels[depth - 1].repeats:
                depth -= 1
            if not depth:
                return 0
            level = &levels[depth - 1]
            block = (<Layout>level.layout).table[level.index]
            level.index += 1
            if level.index == (<Layout>level.layout).count:
                level.index, level.repeats = 0, level.repeats - 1
            layout, repeats = <Layout>block.child, block.repeats
    finally:
        free(levels)


cdef int convert_values(Cursor* cursor, Basic value, int64_t count) except -1:
    """Floats go as integers, which keeps every bit of a NaN."""
    cdef const char* source = cursor.source
    cdef char* target = cursor.target
    cdef int64_t parts = count * (value.size // value.part_size)
    cursor.source += count * (value.size if cursor.outward else value.external_size)
    cursor.target += count * (value.external_size if cursor.outward else value.size)
    if value.part_size == 16:
        convert_long_doubles(source, target, parts, cursor.outward)
    elif value.external_size != value.size:
        resize_integers(source, target, count, value, cursor.outward)
    elif value.part_size == 8:
        reorder(source, target, parts, 8)
    elif value.part_size == 4:
        reorder(source, target, parts, 4)
    elif value.part_size == 2:
        reorder(source, target, parts, 2)
    elif value.kind == "b" and not cursor.outward:
        for index in range(count):  # Any byte but 0 is true in external32, while C and NumPy count on finding 0 or 1.
            target[index] = source[index] != 0
    else:
        memcpy(target, source, count)
    return 0


cdef inline uint64_t load(const char* source, int size, bint is_external) noexcept:
    cdef uint16_t two
    cdef uint32_t four
    cdef uint64_t eight
    if size == 2:
        memcpy(&two, source, 2)
        return htobe16(two) if is_external else two
    if size == 4:
        memcpy(&four, source, 4)
        return htobe32(four) if is_external else four
    memcpy(&eight, source, 8)
    return htobe64(eight) if is_external else eight


cdef inline void store(char* target, int size, bint is_external, uint64_t value) noexcept:
    cdef uint16_t two = htobe16(<uint16_t>value) if is_external else <uint16_t>value
    cdef uint32_t four = htobe32(<uint32_t>value) if is_external else <uint32_t>value
    cdef uint64_t eight = htobe64(value) if is_external else value
    if size == 2:
        memcpy(target, &two, 2)
    elif size == 4:
        memcpy(target, &four, 4)
    else:
        memcpy(target, &eight, 8)


cdef inline void reorder(const char* source, char* target, int64_t count, int size) noexcept:
    for index in range(count):
        store(target + index * size, size, True, load(source + index * size, size, False))


cdef int resize_integers(const char* source, char* target, int64_t count, Basic value, bint outward) except -1:
    """A long has 4 bytes in external32, and a wide character 2."""
    cdef int narrow = value.external_size, dropped = 64 - 8 * narrow
    cdef int before = value.size if outward else narrow, after = narrow if outward else value.size
    cdef bint is_signed = value.kind == "i"
    cdef uint64_t number, kept
    for index in range(count):
        number = load(source + index * before, before, not outward)
        kept = <uint64_t>(<int64_t>(number << dropped) >> dropped) if is_signed else number << dropped >> dropped
        if outward and kept != number:
            raise does_not_fit(<object><int64_t>number if is_signed else <object>number, value)
        store(target + index * after, after, outward, kept)
    return 0


cdef object does_not_fit(number, Basic value):
    what, advice = f"the integer {number}", "use INT64_T or UINT64_T"
    if value.kind == "U":
        what, advice = f"the character U+{number:X}", "encode the text, and use BYTE"
    return error(c.ERR_CONVERSION, f"{what} does not fit the {value.external_size} bytes of external32: {advice}")


def long_double_is_quad():
    if LDBL_MANT_DIG not in (X87_DIGITS, QUAD_DIGITS) or htobe16(1) == 1:
        raise error(c.ERR_CONVERSION, "cannot convert this machine's long double to or from external32: use DOUBLE")
    return LDBL_MANT_DIG == QUAD_DIGITS


# Both formats have a sign and the same 15 bits of exponent. The x87 has them in the low 16 bits of its second word,
# and in its first the leading bit, which binary128 leaves out, and 63 bits of fraction.


cdef int convert_long_doubles(const char* source, char* target, int64_t count, bint outward) except -1:
    cdef bint is_quad = long_double_is_quad()
    cdef uint64_t first, second
    for index in range(count):
        first, second = load(source + 16 * index, 8, not outward), load(source + 16 * index + 8, 8, not outward)
        if outward and not is_quad:
            x87_to_quad(&first, &second)
        elif not is_quad:
            quad_to_x87(&second, &first)
        store(target + 16 * index, 8, outward, second)
        store(target + 16 * index + 8, 8, outward, first)
    return 0


cdef void x87_to_quad(uint64_t* low, uint64_t* high) noexcept:
    cdef uint64_t sign = high[0] & 0x8000, exponent = high[0] & TOP_EXPONENT
    cdef uint64_t leading = low[0] >> 63, fraction = low[0] << 1
    # The x87 takes a missing leading bit for NaN, and one that a subnormal has for the smallest exponent.
    if exponent and not leading:
        exponent, fraction = TOP_EXPONENT, fraction | ONE << 63
    low[0], high[0] = fraction << 48, (sign | max(exponent, leading)) << 48 | fraction >> 16


cdef int quad_to_x87(uint64_t* low, uint64_t* high) except -1:
    cdef uint64_t sign = high[0] >> 48 & 0x8000, exponent = high[0] >> 48 & TOP_EXPONENT
    cdef uint64_t fraction = high[0] << 16 >> 1 | low[0] >> 49, dropped = low[0] << 15 >> 15
    if exponent != TOP_EXPONENT:
        fraction += dropped + (fraction & 1) > ONE << 48  # to the nearest, and a tie to the even one
        exponent += fraction >> 63
        if exponent == TOP_EXPONENT:
            raise error(c.ERR_CONVERSION, "a number in the external32 data is too large for this machine's long double")
    elif dropped and not fraction:  # A NaN must not become infinite.
        fraction = ONE << 62
    low[0], high[0] = fraction | <uint64_t>(exponent != 0) << 63, sign | exponent
    return 0
