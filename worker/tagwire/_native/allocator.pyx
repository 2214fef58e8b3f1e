"""Memory for messages. Fresh pages cost more than the copy into them, so the last large blocks are kept for a while.

The GIL guards everything here.
"""

from libc.stdlib cimport free, malloc
from posix.mman cimport MADV_DONTNEED, MADV_HUGEPAGE, madvise
from posix.stdlib cimport posix_memalign
from posix.unistd cimport _SC_PAGESIZE, sysconf

from tagwire._native.system cimport monotonic_ns, trim_heap

from tagwire import _tuning as tuning

cdef enum:
    CACHE_LINE = 64
    ALIGNED_FROM = 1024
    HUGE_PAGE = 2 << 20
    KEPT_BYTES = 24 << 20
    SPARE_BLOCKS = 2
    SMALLEST_SPARE = 128 << 10
    LARGEST_SPARE = 128 << 20
    IDLE_NS = 2_000_000_000

cdef struct Spares:
    iovec[SPARE_BLOCKS] blocks
    int64_t[SPARE_BLOCKS] since
    int next

cdef bint keeps_memory = tuning.KEEP_MEMORY
cdef Spares[2] spares  # Below a huge page, and from there up.
cdef int64_t last_bulk_traffic = 0  # 0 once the heap has been trimmed since.


def keep_freed_memory():
    """The same for smaller blocks and libzmq's frames: glibc keeps twice the largest block that it has seen freed."""
    cdef volatile size_t block = <size_t>malloc(KEPT_BYTES // 2 if keeps_memory else 0)
    free(<void*>block)


cdef iovec allocate(size_t nbytes) noexcept:
    cdef iovec block = iovec(NULL, nbytes)
    cdef iovec* kept = spares[nbytes >= HUGE_PAGE].blocks
    cdef int index
    for index in range(SPARE_BLOCKS if nbytes >= SMALLEST_SPARE else 0):
        if nbytes <= kept[index].iov_len <= nbytes + nbytes // 4:
            block, kept[index] = kept[index], iovec(NULL, 0)
            return block
    if nbytes < ALIGNED_FROM:
        block.iov_base = malloc(nbytes)
    elif nbytes < HUGE_PAGE:
        posix_memalign(&block.iov_base, CACHE_LINE, nbytes)
    elif posix_memalign(&block.iov_base, HUGE_PAGE, nbytes) == 0:
        madvise(block.iov_base, nbytes, MADV_HUGEPAGE)
    return block


cdef void deallocate(iovec block) noexcept:
    cdef Spares* kept = &spares[block.iov_len >= HUGE_PAGE]
    cdef int index
    if keeps_memory and SMALLEST_SPARE <= block.iov_len <= LARGEST_SPARE:
        for index in range(SPARE_BLOCKS):
            if kept.blocks[index].iov_base == NULL:
                kept.next = index
        block, kept.blocks[kept.next] = kept.blocks[kept.next], block
        note_bulk_traffic()
        kept.since[kept.next] = last_bulk_traffic
        kept.next = (kept.next + 1) % SPARE_BLOCKS
    free(block.iov_base)


cdef void note_bulk_traffic() noexcept:
    global last_bulk_traffic
    last_bulk_traffic = monotonic_ns() if keeps_memory else 0


cdef void release_idle_memory(int64_t now) noexcept:
    """Gives the kernel each spare that has lain unused, and the C library's free memory once traffic has paused."""
    global last_bulk_traffic
    cdef int size, index
    for size in range(2):
        for index in range(SPARE_BLOCKS):
            if spares[size].blocks[index].iov_base != NULL and now - spares[size].since[index] > IDLE_NS:
                discard(spares[size].blocks[index])
                spares[size].blocks[index] = iovec(NULL, 0)
    if last_bulk_traffic and now - last_bulk_traffic > IDLE_NS:
        last_bulk_traffic = 0
        with nogil:
            trim_heap()


cdef void discard(iovec block) noexcept:
    """`free` alone would leave the pages resident, if the block lies in the C library's heap."""
    cdef size_t page = sysconf(_SC_PAGESIZE), start = <size_t>block.iov_base
    cdef size_t first = (start + page - 1) & ~(page - 1), end = (start + block.iov_len) & ~(page - 1)
    madvise(<void*>first, end - first, MADV_DONTNEED)
    free(block.iov_base)
