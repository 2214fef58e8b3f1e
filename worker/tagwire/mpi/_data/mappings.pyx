"""Asks the kernel whether bare addresses can be read or written, so that a wrong one is an error and not a crash.

A few pages are probed one by one. For more, the list of the process's mappings is quicker, and touches none of them.
"""

cimport cython
from libc.stdint cimport int64_t

from tagwire.mpi._data.strides cimport Axis, Piece

from array import array

cdef extern from *:
    """
    #include <errno.h>
    #include <linux/futex.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    /* Every kernel and sandbox allows futex calls, and they report a bad address. These two change nothing: the first
       adds 0 atomically, and the second compares, and moves no waiters. */
    static int word_faults(int64_t address, int writable) {
        int own = 0;
        long result = writable
            ? syscall(SYS_futex, &own, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
                      FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0x7a5))
            : syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &own, 0);
        return result < 0 && errno == EFAULT;
    }
    """
    bint word_faults(int64_t address, bint writable)

cdef enum:
    PAGE = 4096  # the smallest that there is
    MOST_PROBES = 512  # take about as long as reading the list

cdef int64_t HIGHEST = 1LL << 62  # Above every address, and low enough that sums of offsets do not overflow.


def is_accessible(address, nbytes, bint writable):
    end = address + nbytes
    return not nbytes or (0 < address < end < HIGHEST and Access(writable).allows(address, end))


def are_accessible(bytes table, int64_t count, int64_t extent, int64_t origin, bint writable):
    """The same for `count` items with the pieces in `table`, whose gaps may be anything. Their span fits 63 bits."""
    cdef Access access = Access(writable)
    cdef const Piece* piece = <const Piece*><const char*>table
    cdef const char* end = <const char*>table + len(table)
    cdef const Axis* axes
    while <const char*>piece < end:
        axes = <const Axis*>(piece + 1)
        if not access.allows_grid(origin + piece.offset, piece.nbytes, Axis(count, extent, 0), axes, piece.depth):
            return False
        piece = <const Piece*>(axes + piece.depth)
    return True


@cython.final
cdef class Access:
    """One kind of access, and what has been learned about it during one check."""

    cdef bint writable
    cdef int64_t probes, last_page
    cdef const int64_t[::1] bounds
    cdef bint is_listed

    def __cinit__(self, bint writable):
        self.writable, self.last_page = writable, -1

    cdef bint allows_grid(self, int64_t start, int64_t nbytes, Axis axis, const Axis* inner, int64_t depth) except -1:
        cdef int64_t low = start, high = start + nbytes, reach, level, step
        if self.is_listed:
            for level in range(-1, depth):
                reach = reach_of(axis if level < 0 else inner[level])
                low, high = low + min(reach, 0), high + max(reach, 0)
            if self.lists(low, high):
                return True
        for step in range(axis.repeats if axis.stride else 1):
            if not (
                self.allows_grid(start, nbytes, inner[0], inner + 1, depth - 1) if depth
                else self.allows(start, start + nbytes)
            ):
                return False
            start += axis.stride
        return True

    cdef bint allows(self, int64_t start, int64_t end) except -1:
        cdef int64_t page, first = start // PAGE, last = (end - 1) // PAGE
        self.probes += last - first + 1
        if self.probes > MOST_PROBES and not self.is_listed:
            self.bounds, self.is_listed = listed_bounds(self.writable), True
        if self.is_listed:
            return self.lists(start, end)
        for page in range(first, last + 1):
            if page != self.last_page and word_faults(max(page * PAGE, start & ~3), self.writable):
                return False
            self.last_page = page
        return True

    cdef bint lists(self, int64_t start, int64_t end) except -1:
        cdef Py_ssize_t low = 0, high = self.bounds.shape[0], middle
        while low < high:
            middle = (low + high) // 2
            if self.bounds[middle] <= start:
                low = middle + 1
            else:
                high = middle
        return low % 2 == 1 and end <= self.bounds[low]


cdef inline int64_t reach_of(Axis axis) noexcept:
    return (axis.repeats - 1) * axis.stride


cdef object listed_bounds(bint writable):
    """The start and end of each stretch of memory that allows the access, in order."""
    try:
        with open("/proc/self/maps", "rb") as file:
            lines = file.readlines()
    except OSError:  # Without the list, the program is taken at its word.
        return array("q", (PAGE, HIGHEST))
    bounds = []
    for line in lines:
        place, permissions, _ = line.split(b" ", 2)
        if (b"w" if writable else b"r") in permissions:
            start, end = [min(int(bound, 16), HIGHEST) for bound in place.split(b"-")]
            if bounds and bounds[-1] >= start:
                bounds[-1] = end
            else:
                bounds += start, end
    return array("q", bounds)
