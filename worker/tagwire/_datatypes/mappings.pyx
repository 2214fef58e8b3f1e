"""Asks the kernel whether bare addresses can be read or written, so that a wrong one is an error and not a crash.

A few pages are probed one by one. For more, the list of the process's mappings is quicker, and touches none of them.
"""

cimport cython
from posix.mman cimport madvise

from tagwire._native.strides cimport highest, lowest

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
    POPULATE_READ = 22  # and the next is for writing
    MOST_PROBES = 512  # take about as long as reading the list

cdef int64_t HIGHEST = 1LL << 62  # Above every address, and low enough that sums of offsets do not overflow.


cdef bint is_accessible(int64_t address, int64_t nbytes, bint writable) except -1:
    cdef Loop run = Loop(0, 0, 1, nbytes, nbytes, NULL)
    return not nbytes or (0 < address < HIGHEST and 0 < nbytes < HIGHEST and are_accessible(&run, address, writable))


cdef bint are_accessible(const Loop* items, int64_t origin, bint writable) except -1:
    """The gaps between their bytes may be anything. Their span fits 63 bits."""
    cdef Access access = Access.__new__(Access)
    access.writable, access.last_page = writable, -1
    return 0 < origin + lowest(items) and origin + highest(items) < HIGHEST and access.allows_loop(items, origin)


@cython.final
cdef class Access:
    """One kind of access, and what has been learned about it during one check."""

    cdef bint writable
    cdef int64_t probes, last_page
    cdef object table
    cdef const int64_t* bounds
    cdef Py_ssize_t count
    cdef bint is_listed

    cdef bint allows_loop(self, const Loop* loop, int64_t origin) except -1:
        cdef int64_t start = origin + loop.offset, index
        for _ in range(loop.repeats if loop.stride else 1):
            if self.is_listed and self.lists(origin + lowest(loop), origin + highest(loop)):
                return True
            if loop.body == NULL and not self.allows(start, start + loop.nbytes):
                return False
            for index in range(0 if loop.body == NULL else loop.body.count):
                if not self.allows_loop(&loop.body.loops[index], start):
                    return False
            start += loop.stride
        return True

    cdef bint allows(self, int64_t start, int64_t end) except -1:
        cdef int64_t page, first = start // PAGE, last = (end - 1) // PAGE
        self.probes += last - first + 1
        if self.probes > MOST_PROBES and not self.is_listed:
            self.table, self.is_listed = listed_bounds(self.writable).tobytes(), True
            self.bounds, self.count = <const int64_t*><const char*>self.table, len(self.table) // sizeof(int64_t)
        if self.is_listed:
            return self.lists(start, end)
        # Linux 5.14 and later can vouch for several pages in one call.
        if last - first > 2 and not madvise(<void*>(first * PAGE), end - first * PAGE, POPULATE_READ + self.writable):
            return True
        for page in range(first, last + 1):
            if page != self.last_page and word_faults(max(page * PAGE, start & ~3), self.writable):
                return False
            self.last_page = page
        return True

    cdef bint lists(self, int64_t start, int64_t end) except -1:
        cdef Py_ssize_t low = 0, high = self.count, middle
        while low < high:
            middle = (low + high) // 2
            if self.bounds[middle] <= start:
                low = middle + 1
            else:
                high = middle
        return low % 2 == 1 and end <= self.bounds[low]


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
