"""The lock on one rank's part of a window. locks.pyi documents it.

The table lies in memory that the ranks of the target's worker share. They run these rules themselves, and the target's
engine runs them for the ranks of other workers. Nobody waits on the table: whoever changes it gets the verdicts that
follow, and sends each to its rank as a packet. So a wait for a lock sleeps like any other, and a deadlock proof, which
sees only packets, sees what ends it.

The mutex is held for moments, and also makes accumulates atomic. It is robust, so a rank that is killed inside it holds
nobody up. The counts may then be wrong, and `bury`, which follows every death, works them out again.
"""

cimport cython

from tagwire._native.buffers cimport buffer_of
from tagwire._native.system cimport load_acquire, relax, store_release

cdef extern from "<errno.h>":
    int EBUSY, EOWNERDEAD

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutexattr_t:
        pass
    int PTHREAD_PROCESS_SHARED, PTHREAD_MUTEX_ROBUST
    int pthread_mutexattr_init(pthread_mutexattr_t*)
    int pthread_mutexattr_setpshared(pthread_mutexattr_t*, int)
    int pthread_mutexattr_setrobust(pthread_mutexattr_t*, int)
    int pthread_mutex_init(pthread_mutex_t*, const pthread_mutexattr_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_mutex_consistent(pthread_mutex_t*)

cdef enum:
    IDLE, WAITING, HOLDING, DIED_HOLDING

cdef enum:
    TRIES_BEFORE_SLEEPING = 64
    LOOKS_BEFORE_QUEUEING = 200
    APART = 128
    HEAD_BYTES = 256


def table_bytes(int size):
    return (HEAD_BYTES + size * sizeof(Slot) + APART - 1) // APART * APART


@cython.final
@cython.no_gc
cdef class LockTable:
    def __init__(self, memory, Py_ssize_t offset, int size):
        self.memory, self.size = buffer_of(memory, True), size
        if not 0 <= offset <= self.memory.nbytes - table_bytes(size):
            raise ValueError("no room for a lock table")
        self.head = <Head*>(self.memory.address + offset)
        self.slots = <Slot*>(<char*>self.head + HEAD_BYTES)

    def initialize(self):
        cdef pthread_mutexattr_t attributes
        pthread_mutexattr_init(&attributes)
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST)
        if pthread_mutex_init(&self.head.mutex, &attributes):  # Some sandboxes have no robust lists.
            pthread_mutexattr_setrobust(&attributes, 0)
            pthread_mutex_init(&self.head.mutex, &attributes)

    cdef void enter(self) noexcept:
        cdef int result = pthread_mutex_trylock(&self.head.mutex), tries = 0
        while result == EBUSY and tries < TRIES_BEFORE_SLEEPING:
            tries += 1
            for _ in range(min(tries, 8)):
                relax()
            result = pthread_mutex_trylock(&self.head.mutex)
        if result == EBUSY:
            with nogil:
                result = pthread_mutex_lock(&self.head.mutex)
        if result == EOWNERDEAD:
            pthread_mutex_consistent(&self.head.mutex)

    cdef void leave(self) noexcept:
        pthread_mutex_unlock(&self.head.mutex)

    cpdef int acquire(self, int origin, int mode, int64_t number, bint may_queue) noexcept:
        cdef Slot* slot = &self.slots[origin]
        cdef int verdict = QUEUED if may_queue else BUSY
        if may_queue:
            await_short_hold(self.head, mode)
        self.enter()
        if self.head.dead_holders and not admits(self.head, mode):
            verdict = first_in_state(self, DIED_HOLDING)
        elif slot.state != IDLE:
            verdict = BUSY
        elif not self.head.waiters and admits(self.head, mode):
            slot.mode, slot.number, verdict = mode, number, GRANTED
            hold(self.head, slot)
        elif may_queue:
            self.head.tickets += 1
            slot.ticket, slot.number, slot.state, slot.mode = self.head.tickets, number, WAITING, mode
            self.head.waiters += 1
        self.leave()
        return verdict

    cpdef list release(self, int origin):
        cdef Slot* slot = &self.slots[origin]
        self.enter()
        try:
            if slot.state != DIED_HOLDING:
                self.head.holders -= slot.state == HOLDING
                self.head.waiters -= slot.state == WAITING
                slot.state = IDLE
            return admit_waiters(self) if self.head.waiters else None
        finally:
            self.leave()

    cpdef list bury(self, int origin):
        cdef list verdicts = []
        cdef Slot* slot = &self.slots[origin]
        cdef int rank
        self.enter()
        try:
            slot.state = DIED_HOLDING if slot.state >= HOLDING else IDLE
            self.head.holders = self.head.waiters = self.head.dead_holders = 0
            for rank in range(self.size):
                slot = &self.slots[rank]
                self.head.waiters += slot.state == WAITING
                self.head.dead_holders += slot.state == DIED_HOLDING
                if slot.state >= HOLDING:
                    self.head.holders, self.head.mode = self.head.holders + 1, slot.mode
                if slot.state == HOLDING:  # The dead rank may have granted this, and not lived to say so.
                    verdicts.append((rank, slot.number, GRANTED))
            for rank in range(self.size if self.head.dead_holders else 0):
                slot = &self.slots[rank]
                if slot.state == WAITING and not admits(self.head, slot.mode):
                    slot.state, self.head.waiters = IDLE, self.head.waiters - 1
                    verdicts.append((rank, slot.number, first_in_state(self, DIED_HOLDING)))
            return verdicts + admit_waiters(self)
        finally:
            self.leave()

    cpdef bint is_held_by(self, int origin) noexcept:
        return load_acquire(&self.slots[origin].state) == HOLDING

    cpdef int64_t detachments(self) noexcept:
        return load_acquire(&self.head.detachments)

    cpdef void count_detachment(self) noexcept:
        store_release(&self.head.detachments, self.head.detachments + 1)

    cpdef list listing(self):
        cdef list found = []
        cdef Slot slot
        cdef int rank, result = pthread_mutex_trylock(&self.head.mutex)
        if result == EBUSY:
            return found
        if result == EOWNERDEAD:
            pthread_mutex_consistent(&self.head.mutex)
        try:
            for rank in range(self.size if self.head.waiters else 0):
                slot = self.slots[rank]
                if slot.state != IDLE:
                    found.append((slot.ticket if slot.state == WAITING else 0, rank, slot.mode))
        finally:
            self.leave()
        found.sort()
        return found


cdef inline bint admits(const Head* head, int mode) noexcept:
    return not head.holders or (mode == SHARED and head.mode == SHARED)


cdef inline void await_short_hold(Head* head, int mode) noexcept:
    """Most locks are released sooner than a verdict could travel. A queue, once there is one, is not jumped."""
    for _ in range(LOOKS_BEFORE_QUEUEING):
        if not load_acquire(&head.holders) or head.waiters or admits(head, mode):
            return
        relax()


cdef inline void hold(Head* head, Slot* slot) noexcept:
    head.mode, head.holders = slot.mode, head.holders + 1
    store_release(&slot.state, <int>HOLDING)


cdef int first_in_state(LockTable table, int state) noexcept:
    cdef int rank
    for rank in range(table.size):
        if table.slots[rank].state == state:
            return rank
    return BUSY


cdef list admit_waiters(LockTable table):
    """In the order in which they asked, so that readers cannot starve a writer."""
    cdef list verdicts = []
    cdef int rank, writer = -1
    cdef Slot* slot
    for rank in range(table.size):
        slot = &table.slots[rank]
        if slot.state == WAITING and slot.mode == EXCLUSIVE and (writer < 0 or slot.ticket < table.slots[writer].ticket):
            writer = rank
    for rank in range(table.size if admits(table.head, SHARED) else 0):
        slot = &table.slots[rank]
        if slot.state == WAITING and slot.mode == SHARED and (writer < 0 or slot.ticket < table.slots[writer].ticket):
            verdicts.append(admit(table, rank))
    if writer >= 0 and admits(table.head, EXCLUSIVE):
        verdicts.append(admit(table, writer))
    return verdicts


cdef tuple admit(LockTable table, int rank):
    hold(table.head, &table.slots[rank])
    table.head.waiters -= 1
    return rank, table.slots[rank].number, GRANTED
