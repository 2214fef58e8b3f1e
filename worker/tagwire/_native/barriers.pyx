"""A barrier in one word of shared memory. barriers.pyi documents it.

The word counts arrivals, and the last rank to arrive resets it and begins the next generation. The others watch the
word only briefly. One that is going to sleep says so, and the last rank then sends it a message. Both look at the list
of sleepers under a mutex, the sleeper after it has marked the word and the last rank after it has reset that. So a rank
gets a message exactly if it was told to expect one.
"""

cimport cython

from tagwire._native.buffers cimport buffer_of
from tagwire._native.system cimport exchange, load_acquire

cdef extern from *:
    uint64_t fetch_add "__sync_fetch_and_add"(uint64_t* place, uint64_t value)
    uint64_t fetch_and_or "__sync_fetch_and_or"(uint64_t* place, uint64_t value)

cdef enum:
    APART = 128
    # The fields of the word.
    COUNT = 0xFFFF
    FLAGS_SHIFT = 16
    HAS_SLEEPERS_BIT = 32
    WAS_FLAGGED_BIT = 33
    GENERATION_SHIFT = 34


def barrier_bytes(int size):
    return APART + (size * sizeof(int) + APART - 1) // APART * APART


@cython.final
@cython.no_gc
cdef class SharedBarrier:
    def __init__(self, memory, Py_ssize_t offset, int rank, int size, LockTable guard not None):
        self.memory, self.rank, self.size, self.guard = buffer_of(memory, True), rank, size, guard
        if not 0 <= offset <= self.memory.nbytes - barrier_bytes(size):
            raise ValueError("no room for a barrier")
        self.word, self.sleepers = <uint64_t*>(self.memory.address + offset), <int*>(self.memory.address + offset + APART)

    cpdef list arrive(self, bint raises_flag):
        cdef uint64_t word = fetch_add(self.word, 1 + (<uint64_t>raises_flag << FLAGS_SHIFT)), is_flagged
        cdef list sleepers = None
        cdef int rank
        self.generation = word >> GENERATION_SHIFT
        if (word & COUNT) + 1 < self.size:
            return None
        is_flagged = raises_flag or word >> FLAGS_SHIFT & COUNT != 0
        word = exchange(self.word, (self.generation + 1) << GENERATION_SHIFT | is_flagged << WAS_FLAGGED_BIT)
        if word >> HAS_SLEEPERS_BIT & 1:
            sleepers = []
            self.guard.enter()
            try:
                for rank in range(self.size):
                    if self.sleepers[rank] == <int>self.generation + 1:
                        self.sleepers[rank] = 0
                        sleepers.append(rank)
            finally:
                self.guard.leave()
        return sleepers

    cpdef bint has_passed(self) noexcept:
        return load_acquire(self.word) >> GENERATION_SHIFT != self.generation

    cpdef bint was_flagged(self) noexcept:
        return load_acquire(self.word) >> WAS_FLAGGED_BIT & 1

    cpdef bint ask_for_wakeup(self) noexcept:
        self.guard.enter()
        cdef bint is_in_time = fetch_and_or(self.word, 1ULL << HAS_SLEEPERS_BIT) >> GENERATION_SHIFT == self.generation
        if is_in_time:
            self.sleepers[self.rank] = self.generation + 1
        self.guard.leave()
        return is_in_time
