"""Type signatures. contents.pyi documents them."""

cdef enum:
    SIZE_BITS = 3  # An element is its kind, and below that the logarithm of its size.
    SIGNED = 1
    UNSIGNED = 2
    REAL = 3
    COMPLEX = 4
    BOOLEAN = 5
    TEXT = 6
    BFLOAT = 7
    ONE_BYTE = SIGNED << SIZE_BITS  # Of a character or a signed integer.
    PRIME = 0x7FFF_FFFF
    BASE = 48271

cdef dict KINDS = {"i": SIGNED, "u": UNSIGNED, "f": REAL, "c": COMPLEX, "b": BOOLEAN, "S": TEXT, "U": TEXT, "E": BFLOAT}
cdef tuple NAMES = ("", "int", "uint", "float", "complex", "bool", "char", "bfloat")


cpdef bint conflict(int expected, int found) noexcept:
    cdef int own = expected & ELEMENT, other = found & ELEMENT
    if own and other and (own != other or (own == MIXED and expected != found)):
        return True
    # Other shapes may be meant: an array in Fortran order is its own transpose in C order.
    return own != MIXED and other != MIXED and (expected ^ found) & ~ELEMENT == ORDER


cpdef int without_shape(int signature) noexcept:
    return signature if signature & ELEMENT == MIXED else signature & ELEMENT


def name_of(int signature):
    cdef int element = signature & ELEMENT
    if element <= PICKLE:
        return ("bytes", "a mix of types", "an object")[element]
    name, bits = NAMES[element >> SIZE_BITS], 8 << (element & 7)
    return name if (name, bits) == ("bool", 8) else f"{name}{bits}"


cdef int element_from(int kind, int64_t size) noexcept:
    cdef int scale = 0
    while 1 << scale < size and scale < 7:
        scale += 1
    if size == 1 and kind != BOOLEAN:
        return ANYTHING if kind == UNSIGNED else ONE_BYTE
    return kind << SIZE_BITS | scale


cdef int element_of(str kind, int64_t size) noexcept:
    return element_from(KINDS[kind], size)


cdef inline int unless_raw(int element) noexcept:
    """Programs keep raw memory in every sort of one-byte item."""
    return ANYTHING if element == ONE_BYTE else element


cdef int element_in(const Py_buffer* view) noexcept:
    """Of an array's items. Records, and numbers in another byte order, match anything."""
    cdef const char* format = view.format
    if format == NULL:
        return ANYTHING
    format += format[0] in b"@=<"
    if format[0] == b"Z":
        return element_from(COMPLEX, view.itemsize)
    if not format[0] or format[1] or format[0] == b"B":
        return ANYTHING
    if format[0] in b"efdg":
        return element_from(REAL, view.itemsize)
    if format[0] in b"hilqn":
        return element_from(SIGNED, view.itemsize)
    if format[0] in b"HILQN":
        return element_from(UNSIGNED, view.itemsize)
    return element_from(BOOLEAN, 1) if format[0] == b"?" else ANYTHING


cdef bint is_view_of(int stated, int stored) noexcept:
    """Whether it is usual to describe an array of `stored` elements as `stated` ones."""
    if stated == stored or stated <= PICKLE or stored <= PICKLE:
        return True
    if stored & 7 == 1 and stated & 7 == 1:  # Most MPIs have no half floats, so those go as 16-bit integers.
        return REAL in (stored >> SIZE_BITS, stated >> SIZE_BITS) or stated >> SIZE_BITS == BFLOAT
    if stated >> SIZE_BITS in (BOOLEAN, TEXT) and stored >> SIZE_BITS in (SIGNED, UNSIGNED):
        return stated & 7 == stored & 7
    cdef int real = min(stated, stored), pair = max(stated, stored)
    return real >> SIZE_BITS == REAL and pair == (COMPLEX << SIZE_BITS | (real & 7) + 1)


cdef int arrangement_of(const Py_buffer* view, int order) noexcept:
    """0 unless it has two axes longer than 1, as only then does its order matter.

    Of the shape, only the last of those counts, which a block shares with the array that it is gathered into.
    """
    cdef uint64_t shape = 0
    cdef int axes = 0
    for axis in range(view.ndim):
        if view.shape != NULL and view.shape[axis] > 1:
            shape, axes = view.shape[axis] * <uint64_t>0x9E37_79B9_7F4A_7C15, axes + 1
    return <int>(shape >> (64 - BITS + SHAPE_SHIFT)) << SHAPE_SHIFT | order if axes > 1 else 0


# A sequence of n elements is hashed as the digits of a number: `digest`, with `power` for BASE ** n. Both follow from
# those of its parts, however often they repeat. Repeating a whole sequence multiplies its digest and `power - 1` by the
# same factor, so their quotient stands for any count of it, and for any datatype that is a repetition of it.


cdef Sequence repeated(Sequence part, int64_t repeats) noexcept:
    cdef Sequence whole = Sequence(MIXED, 0, 0, 1)
    while repeats:
        if repeats & 1:
            whole.digest = (whole.digest * part.power + part.digest) % PRIME
            whole.power = whole.power * part.power % PRIME
        part.digest, part.power = part.digest * (part.power + 1) % PRIME, part.power * part.power % PRIME
        repeats >>= 1
    return whole


cdef Sequence hashed(Sequence part) noexcept:
    """A sequence of one element has only its count, which costs nothing to extend."""
    return part if part.element == MIXED else repeated(Sequence(MIXED, 1, part.element, BASE), part.count)


cdef Sequence extended(Sequence head, Sequence part, int64_t repeats) noexcept:
    if not repeats or not part.count:
        return head
    cdef int64_t count = head.count + repeats * part.count
    if part.element == ANYTHING or (head.count and head.element == ANYTHING):
        return Sequence(ANYTHING, count, 0, 1)
    if part.element != MIXED and (not head.count or head.element == part.element):
        return Sequence(part.element, count, 0, 1)
    head, part = hashed(head), repeated(hashed(part), repeats)
    return Sequence(MIXED, count, (head.digest * part.power + part.digest) % PRIME, head.power * part.power % PRIME)


cdef int signature_of(Sequence sequence) noexcept:
    if sequence.element != MIXED:
        return unless_raw(sequence.element)
    # By Fermat's little theorem, this power is the inverse.
    cdef uint64_t inverse = repeated(Sequence(MIXED, 1, 0, (sequence.power + PRIME - 1) % PRIME), PRIME - 2).power
    return <int>(sequence.digest * inverse % PRIME << 6 & SIGNATURE) | MIXED
