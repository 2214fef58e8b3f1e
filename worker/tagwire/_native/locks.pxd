from libc.stdint cimport int64_t, uint64_t

from tagwire._native.buffers cimport Buffer

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass

cpdef enum:  # Verdicts. Any other is the rank of a holder that has died.
    GRANTED = -1
    BUSY = -2
    QUEUED = -3

cpdef enum:  # Modes.
    SHARED = 1
    EXCLUSIVE = 2

cdef struct Head:
    pthread_mutex_t mutex
    int holders, waiters, dead_holders
    int mode  # Of the holders, if there are any.
    char[72] apart
    int64_t tickets
    uint64_t detachments

cdef struct Slot:  # A cache line, which stays with its rank for as long as nobody waits.
    int64_t ticket, number
    int state, mode
    char[40] apart


cdef class LockTable:
    cdef Buffer memory
    cdef Head* head
    cdef Slot* slots
    cdef int size

    cdef void enter(self) noexcept
    cdef void leave(self) noexcept
    cpdef int acquire(self, int origin, int mode, int64_t number, bint may_queue) noexcept
    cpdef list release(self, int origin)
    cpdef list bury(self, int origin)
    cpdef bint is_held_by(self, int origin) noexcept
    cpdef int64_t detachments(self) noexcept
    cpdef void count_detachment(self) noexcept
    cpdef list listing(self)
