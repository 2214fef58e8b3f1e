"""Checks what the program does with its buffers: their types, and their use while a request has them.

A receive's buffer is listed until the program learns that the receive has ended, and no other call may touch its
bytes. A send's buffer gets a checksum at both ends of that time. Checksums of long messages, and exact comparisons of
memory with gaps, cost more than the messages do, so after each site's first few they get only a share of the time.
"""

cimport cython
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memchr, memcpy, memmove, memset

cimport tagwire._checks.mistakes as mistakes
cimport tagwire._native.contents as contents
cimport tagwire._native.sites as sites
from tagwire._native.buffers cimport Exported, Vector
from tagwire._native.strides cimport copy_loop, highest, lowest
from tagwire._native.system cimport monotonic_ns

cdef enum:
    STAGED_BYTES = 4096
    ALWAYS_BYTES = 512
    ALWAYS_AT_EACH_SITE = 4
    FIRST_ALLOWANCE_NS = 20_000_000
    SHARE = 6  # Of the time, one part in this many.
    MOST_COMPARED = 64  # Of the pending buffers whose ranges overlap a new one's.
    MOST_WITH_GAPS = 256
    MOST_CONTIGUOUS = 1024  # Listing one moves the others.
    MOST_KNOWN_PAIRS = 16_384
    WIDEST_COMPARISON = 0x7FFF_FFFF

cdef struct List:
    void** items
    Py_ssize_t count, capacity

# Contiguous buffers are sorted, and never overlap. Those with gaps may interleave, as the columns of a matrix do.
cdef List contiguous, with_gaps
cdef dict known_pairs = {}
cdef int64_t began = 0, spent_ns = 0


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class PendingBuffer:
    def __dealloc__(self):
        unlist(self)


cdef void check_use(Buffer buffer, bint is_written, int site) except *:
    """For any buffer that a call is given."""
    cdef int64_t low, high
    cdef int stated = buffer.signature & contents.ELEMENT, stored
    if type(buffer) is Vector:
        for part in (<Vector>buffer).parts:
            check_use(part, is_written, site)
    elif buffer.nbytes and isinstance(buffer, Exported):
        stored = contents.element_in(&(<Exported>buffer).view)
        if not contents.is_view_of(stated, stored):
            mistakes.note(("datatype", site, stated, stored))
        if contiguous.count or with_gaps.count:
            low, high = bounds(<Exported>buffer)
            other = pending_that_overlaps(<Exported>buffer, low, high, site)
            if other is not None:
                mistakes.note(("overlap", site, other.site, is_written))


cdef void check_apart(list read, list written, int site) except *:
    """For the blocks of one call."""
    cdef Py_ssize_t index, other
    for index in range(len(written)):
        for other in range(len(read) + (index > 0)):
            if blocks_overlap(written[index], read[other] if other < len(read) else written[index - 1], site):
                mistakes.note(("alias", site, other < len(read)))
                return


cdef bint blocks_overlap(Buffer first, Buffer second, int site) except -1:
    if not (first.nbytes and second.nbytes and isinstance(first, Exported) and isinstance(second, Exported)):
        return False
    return overlap(<Exported>first, <Exported>second, site, site)


cdef PendingBuffer hold(Buffer buffer, bint is_written, int site, PendingBuffer following):
    """Returns the new head of a request's chain of buffers."""
    cdef PendingBuffer pending
    if type(buffer) is Vector:
        for part in (<Vector>buffer).parts:
            following = hold(part, is_written, site, following)
        return following
    if not buffer.nbytes or not isinstance(buffer, Exported):
        return following
    pending = PendingBuffer.__new__(PendingBuffer)
    pending.buffer, pending.site, pending.following = buffer, site, following
    if is_written:
        pending.low, pending.high = bounds(<Exported>buffer)
        enlist(pending)
    elif buffer.nbytes <= ALWAYS_BYTES or can_afford(site):
        pending.checksum, pending.has_checksum = checksum(buffer), True
    else:
        return following
    return pending


cdef void release(PendingBuffer pending, bint has_ended) except *:
    """A request that is only given up may have its buffer changed at any time that the program knows to be safe."""
    cdef int changed_at = -1
    cdef PendingBuffer done
    while pending is not None:
        unlist(pending)
        if has_ended and pending.has_checksum and pending.checksum != checksum(pending.buffer):
            changed_at = pending.site
        done, pending = pending, pending.following
        done.following = None  # Freeing a long chain from its head would recurse.
    if changed_at >= 0:
        mistakes.note(("changed", changed_at, sites.here()))


cdef bint can_afford(int site) noexcept:
    global began
    cdef int64_t now = monotonic_ns()
    began = began or now
    sites.figures[site].checksums += 1
    if sites.figures[site].checksums <= ALWAYS_AT_EACH_SITE:
        return True
    return spent_ns <= FIRST_ALLOWANCE_NS + (now - began) // SHARE


cdef uint64_t checksum(Buffer buffer) noexcept:
    global spent_ns
    cdef char[STAGED_BYTES] staged
    cdef int64_t since = monotonic_ns() if buffer.nbytes > ALWAYS_BYTES else 0
    cdef Py_ssize_t offset = 0, length
    cdef uint64_t total = 0
    while offset < buffer.nbytes:
        length = min(buffer.nbytes - offset, <Py_ssize_t>STAGED_BYTES)
        if buffer.strided:
            buffer.read(offset, staged, length)
        total = mixed(total, checksum_of_run(&staged[0] if buffer.strided else buffer.address + offset, length))
        offset += length
    if since:
        spent_ns += monotonic_ns() - since
    return total


cdef inline uint64_t mixed(uint64_t state, uint64_t word) noexcept:
    """A change to either argument alone always changes the result."""
    state = (state ^ word) * <uint64_t>0x9E37_79B9_7F4A_7C15
    return state ^ state >> 32


cdef uint64_t checksum_of_run(const char* data, Py_ssize_t length) noexcept:
    cdef uint64_t first = 1, second = 2, third = 3, fourth = 4
    cdef uint64_t[4] words
    while length > 0:
        if length >= 32:
            memcpy(words, data, 32)
        else:
            memset(words, 0, 32)
            memcpy(words, data, length)
        first, second = mixed(first, words[0]), mixed(second, words[1])
        third, fourth = mixed(third, words[2]), mixed(fourth, words[3])
        data, length = data + 32, length - 32
    return mixed(mixed(mixed(mixed(0, first), second), third), fourth)


cdef (int64_t, int64_t) bounds(Exported buffer) noexcept:
    if not buffer.strided:
        return <int64_t>buffer.address, <int64_t>buffer.address + buffer.nbytes
    return <int64_t>buffer.origin + lowest(&buffer.items), <int64_t>buffer.origin + highest(&buffer.items)


cdef PendingBuffer pending_that_overlaps(Exported buffer, int64_t low, int64_t high, int site):
    cdef PendingBuffer other
    cdef Py_ssize_t index, first = first_ending_after(low)
    for index in range(first, min(contiguous.count, first + MOST_COMPARED)):
        other = <PendingBuffer>contiguous.items[index]
        if other.low >= high:
            break
        if overlap(buffer, <Exported>other.buffer, site, other.site):
            return other
    index = with_gaps.count  # A comparison can run finalizers, and so change the lists.
    while min(index, with_gaps.count) > max(with_gaps.count - MOST_COMPARED, 0):
        index = min(index, with_gaps.count) - 1
        other = <PendingBuffer>with_gaps.items[index]
        if other.low < high and low < other.high and overlap(buffer, <Exported>other.buffer, site, other.site):
            return other
    return None


cdef bint overlap(Exported first, Exported second, int site, int other_site) except -1:
    global spent_ns
    cdef int64_t low, high, other_low, other_high
    if first.owned or second.owned:  # It has been relocated.
        return False
    low, high = bounds(first)
    other_low, other_high = bounds(second)
    if high <= other_low or other_high <= low:
        return False
    if not first.strided and not second.strided:
        return True
    # A loop that repeats its calls finds its buffers apart again. That they overlap is always worked out anew.
    key = hash((site, other_site, other_low - low, high - low, other_high - low, first.nbytes, second.nbytes))
    if key in known_pairs or not can_afford(site):
        return False
    cdef int64_t since = monotonic_ns()
    cdef bint found = share_a_byte(first, second, min(low, other_low), max(high, other_high))
    spent_ns += monotonic_ns() - since
    if not found:
        if len(known_pairs) == MOST_KNOWN_PAIRS:
            known_pairs.clear()
        known_pairs[key] = None
    return found


cdef bint share_a_byte(Exported first, Exported second, int64_t low, int64_t high) noexcept:
    """Writes through one buffer's layout into blank memory, and reads that through the other's."""
    cdef char[STAGED_BYTES] staged
    cdef char* blank = <char*>calloc(high - low, 1) if high - low <= WIDEST_COMPARISON else NULL
    cdef bint found = False
    cdef Py_ssize_t offset, length, shift = <int64_t>blank - low
    if blank == NULL:
        return False
    memset(staged, 1, STAGED_BYTES)
    for offset in range(0, first.nbytes, STAGED_BYTES):
        copy_shifted(first, shift, offset, staged, min(first.nbytes - offset, <Py_ssize_t>STAGED_BYTES), True)
    for offset in range(0, second.nbytes, STAGED_BYTES):
        length = min(second.nbytes - offset, <Py_ssize_t>STAGED_BYTES)
        copy_shifted(second, shift, offset, staged, length, False)
        found |= memchr(staged, 1, length) != NULL
    free(blank)
    return found


cdef void copy_shifted(
    Exported buffer, Py_ssize_t shift, Py_ssize_t offset, char* packed, Py_ssize_t length, bint unpack
) noexcept:
    if buffer.strided:
        copy_loop(&buffer.items, buffer.origin + shift, buffer.skip + offset, packed, length, unpack)
    elif unpack:
        memcpy(buffer.address + shift + offset, packed, length)
    else:
        memcpy(packed, buffer.address + shift + offset, length)


cdef Py_ssize_t first_ending_after(int64_t address) noexcept:
    cdef Py_ssize_t low = 0, high = contiguous.count, middle
    while low < high:
        middle = (low + high) // 2
        if (<PendingBuffer>contiguous.items[middle]).high <= address:
            low = middle + 1
        else:
            high = middle
    return low


cdef void enlist(PendingBuffer pending) noexcept:
    cdef List* chosen = &with_gaps if pending.buffer.strided else &contiguous
    cdef Py_ssize_t index = with_gaps.count if pending.buffer.strided else first_ending_after(pending.low)
    cdef void* grown
    if chosen.count == (MOST_WITH_GAPS if pending.buffer.strided else MOST_CONTIGUOUS):
        return
    if index < chosen.count and (<PendingBuffer>chosen.items[index]).low < pending.high:
        return
    if chosen.count == chosen.capacity:
        grown = realloc(chosen.items, (2 * chosen.capacity + 16) * sizeof(void*))
        if grown == NULL:
            return
        chosen.items, chosen.capacity = <void**>grown, 2 * chosen.capacity + 16
    memmove(chosen.items + index + 1, chosen.items + index, (chosen.count - index) * sizeof(void*))
    chosen.items[index], chosen.count, pending.is_listed = <void*>pending, chosen.count + 1, True


cdef void unlist(PendingBuffer pending) noexcept:
    if not pending.is_listed:
        return
    cdef List* chosen = &contiguous
    cdef Py_ssize_t index = first_ending_after(pending.low)
    if index == contiguous.count or contiguous.items[index] != <void*>pending:
        chosen, index = &with_gaps, 0
        while with_gaps.items[index] != <void*>pending:
            index += 1
    chosen.count, pending.is_listed = chosen.count - 1, False
    memmove(chosen.items + index, chosen.items + index + 1, (chosen.count - index) * sizeof(void*))
