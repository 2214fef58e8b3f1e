"""Slot rings in shared memory: one writer and one reader each, and an eventfd for a reader that sleeps.

A slot holds a header and a small payload; larger payloads lie in the ring's area. The stamp is written last, so a
writer that dies half-way leaves nothing that the reader would take.
"""

cimport cython
from libc.stdlib cimport calloc, free
from posix.mman cimport madvise
from posix.unistd cimport _SC_PAGESIZE, sysconf

from tagwire._native.buffers cimport buffer_of
from tagwire._native.system cimport (
    exchange, fetch_and, fetch_or, full_fence, load_acquire, monotonic_ns, relax, signal_eventfd, store_release,
)

from tagwire import _tuning as tuning

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) nogil

cdef enum:
    CACHE_LINE = 64
    LOOKS_IN_A_ROW = 8
    PREFETCHED_BYTES = 512
    MADV_POPULATE_WRITE = 23
    TAIL_BYTES = 256
    MOST_RINGS_POLLED = 8
    SLOTS_OF_A_BUSY_RING = 16
    SLOTS_WORTH_A_WAKEUP = 64
    AREA_WORTH_A_WAKEUP = 4096
    REWIND_EVERY = 4096


cdef inline void wake(ControlBlock* control_block, int eventfd) noexcept nogil:
    if load_acquire(&control_block.asleep) and exchange(&control_block.asleep, 0):
        signal_eventfd(eventfd)


@cython.final
cdef class Ring:
    """One end of a ring, which lies at `start` of `memory`.

    The rank at the other end has its control block at `other_start` of `other_memory`. If this end writes, `index` is
    the one that the ring has in that rank's inbox, or -1 if the ring is one of those that it polls.
    """

    def __init__(self, memory, layout, Py_ssize_t start, other_memory, Py_ssize_t other_start, int other_eventfd, int index):
        self.memory, self.other_memory, self.lent = buffer_of(memory, True), buffer_of(other_memory, True), Buffer()
        self.slot_count, self.area_bytes = layout.slots, layout.area_bytes
        self.tail, self.slots = <Tail*>(self.memory.address + start), <Slot*>(self.memory.address + start + TAIL_BYTES)
        self.area = <char*>(self.slots + self.slot_count)
        self.slots_free_until, self.bytes_free_until = self.slot_count, self.area_bytes
        self.fragment_bytes = min(<uint64_t>tuning.FRAGMENT_BYTES, self.area_bytes // 4)
        self.other_block, self.other_eventfd = <ControlBlock*>(self.other_memory.address + other_start), other_eventfd
        self.ready_bit = index

    cdef void map_slots(self) noexcept nogil:
        """One call, in place of a page fault on every 32nd message of the first turn. Old kernels refuse it."""
        cdef size_t start = <size_t>self.tail & ~<size_t>(sysconf(_SC_PAGESIZE) - 1)
        madvise(<void*>start, <size_t>self.area - start, MADV_POPULATE_WRITE)

    cdef char* reserve(self, Py_ssize_t length) noexcept nogil:
        """Where the next packet's payload goes, or NULL if the ring is full."""
        if length > INLINE_BYTES and self.bytes_done >= self.rewind_at:
            self.rewind()
        cdef uint64_t start = area_start(self, length)
        cdef uint64_t end = start + area_span(length)
        if self.slots_done == self.slots_free_until or end > self.bytes_free_until:
            self.slots_free_until = load_acquire(&self.tail.slots_taken) + self.slot_count
            self.bytes_free_until = max(self.bytes_free_until, load_acquire(&self.tail.bytes_taken) + self.area_bytes)
            if self.slots_done == self.slots_free_until or end > self.bytes_free_until:
                return NULL
        if length > INLINE_BYTES:
            current_slot(self).payload.start = start
        return payload_of(self, length)

    cdef void rewind(self) noexcept nogil:
        """An empty area is used from its start again, so that light traffic touches few pages and stays in cache."""
        if load_acquire(&self.tail.bytes_taken) == self.bytes_done:
            self.bytes_done += -self.bytes_done & (self.area_bytes - 1)
            self.bytes_free_until = self.bytes_done + self.area_bytes
        self.rewind_at = self.bytes_done + REWIND_EVERY

    cdef void publish(self, Packet packet, Py_ssize_t length, int flags) noexcept:
        """The header is written in place. A copy of it would wait for the payload's store, so that the polling reader
        could take the cache line back in between.
        """
        cdef Slot* slot = current_slot(self)
        packet.store(&slot.header, length, flags)
        advance(self, length)
        store_release(&slot.stamp, self.slots_done)
        if self.slots_done == SLOTS_OF_A_BUSY_RING:
            self.map_slots()

    cpdef bint put(self, Packet packet, Py_ssize_t length, int flags, int64_t patience_ns) noexcept:
        """Writes a fragment. If there is no room, the reader will wake this rank once there is."""
        cdef char* target = self.reserve(length)
        cdef int64_t until = monotonic_ns() + patience_ns if target == NULL and patience_ns else 0
        while target == NULL and until and monotonic_ns() < until:
            relax()
            target = self.reserve(length)
        if target == NULL:
            exchange(&self.tail.writer_wants_room, 1)
            target = self.reserve(length)
            if target == NULL:
                return False
        if length:
            packet.payload.read(packet.offset, target, length)
        self.publish(packet, length, flags)
        return True

    cpdef void notify(self) noexcept:
        cdef uint64_t* word
        cdef uint64_t bit
        full_fence()
        if self.ready_bit >= 0:
            word, bit = &self.other_block.ready[self.ready_bit // 64], 1ULL << self.ready_bit % 64
            if not load_acquire(word) & bit:
                fetch_or(word, bit)
        wake(self.other_block, self.other_eventfd)

    cpdef bint reader_can_help(self, bint even_asleep) noexcept:
        """Whether the reader is in a blocking call, with a core of its own."""
        return load_acquire(&self.other_block.can_help) and (even_asleep or not load_acquire(&self.other_block.asleep))

    cdef PacketHeader* peek(self) noexcept nogil:
        cdef Slot* slot = current_slot(self)
        return &slot.header if load_acquire(&slot.stamp) == self.slots_done + 1 else NULL

    cpdef bint read(self, Packet packet) noexcept:
        """Shows the next packet, whose payload is lent until `consume`."""
        cdef PacketHeader* header = self.peek()
        if header == NULL:
            return False
        self.lent.address, self.lent.nbytes = payload_of(self, header.length), header.length
        cdef Py_ssize_t end = min(self.lent.nbytes, <Py_ssize_t>PREFETCHED_BYTES)
        while end > 0:  # It comes from the writer's cache while the engine looks for its receive.
            prefetch(self.lent.address + end - 1)
            end -= CACHE_LINE
        packet.load(header)
        packet.payload, packet.offset = self.lent, 0
        return True

    cpdef void consume(self) noexcept:
        cdef Py_ssize_t length = current_slot(self).header.length
        advance(self, length)
        store_release(&self.tail.bytes_taken, self.bytes_done)
        store_release(&self.tail.slots_taken, self.slots_done)
        # Without a fence this can miss a wish made just now. The ring was full then, so another turn follows.
        self.offer_room(area_span(length) // AREA_WORTH_A_WAKEUP)

    cdef void offer_room(self, uint64_t freed_area) noexcept nogil:
        if not load_acquire(&self.tail.writer_wants_room):
            return
        # A wake-up for every slot would slow the reader down so much that the ring stayed full.
        if freed_area == 0 and self.slots_done % SLOTS_WORTH_A_WAKEUP and self.peek() != NULL:
            return
        if exchange(&self.tail.writer_wants_room, 0):
            # A writer on its way to sleep would miss the flag, so this signals whether it sleeps or not.
            signal_eventfd(self.other_eventfd)


cdef inline Slot* current_slot(Ring ring) noexcept nogil:
    return &ring.slots[ring.slots_done & (ring.slot_count - 1)]


cdef inline uint64_t area_span(Py_ssize_t length) noexcept nogil:
    return (length + 63) & ~63 if length > INLINE_BYTES else 0


cdef inline uint64_t area_start(Ring ring, Py_ssize_t length) noexcept nogil:
    """A payload never wraps round: one that would starts at the next turn."""
    cdef uint64_t left = ring.area_bytes - (ring.bytes_done & (ring.area_bytes - 1))
    return ring.bytes_done + (left if area_span(length) > left else 0)


cdef inline char* payload_of(Ring ring, Py_ssize_t length) noexcept nogil:
    if length <= INLINE_BYTES:
        return current_slot(ring).payload.bytes
    return ring.area + (current_slot(ring).payload.start & (ring.area_bytes - 1))


cdef inline void advance(Ring ring, Py_ssize_t length) noexcept nogil:
    if length > INLINE_BYTES:
        ring.bytes_done = current_slot(ring).payload.start + area_span(length)
    ring.slots_done += 1


def own_ring(memory, layout, int writer, int reader, int other, int other_eventfd):
    """One end of the ring between two local ranks of a world. `other` is the one at the far end."""
    index = writer if layout.local_size > MOST_RINGS_POLLED else -1
    return Ring(memory, layout, layout.ring(writer, reader), memory, layout.control_block(other), other_eventfd, index)


@cython.final
cdef class Inbox:
    """The reading ends of a rank's rings: those from its own world by local rank, and after them those from others.

    It polls the rings of a small world. The writer of any other sets that ring's bit in a bitmap, and it polls that.
    A bit is only a hint, so it does no harm if one is set before its ring is added, or stays set after it is removed.
    """

    def __init__(self, memory, layout, int local_rank, eventfds):
        self.memory = buffer_of(memory, True)
        self.control_block = <ControlBlock*>(self.memory.address + <Py_ssize_t>layout.control_block(local_rank))
        self.count, self.local_rank, self.eventfd = layout.local_size, local_rank, eventfds[local_rank]
        self.polled = self.count if self.count <= MOST_RINGS_POLLED else 0
        self.indexes, self.words = self.count, 0 if self.polled else (self.count + 63) // 64
        self.rings = [own_ring(memory, layout, writer, local_rank, writer, eventfds[writer]) for writer in range(self.count)]
        self.ring_pointers = <void**>calloc(self.count, sizeof(void*))
        if self.ring_pointers == NULL:
            raise MemoryError
        for writer in range(self.count):
            self.ring_pointers[writer] = <void*>self.rings[writer]

    def __dealloc__(self):
        free(self.ring_pointers)

    cpdef void put_ring(self, int index, Ring ring) except *:
        """Adds one from another world, or with None removes it. The bitmap is polled only as far as there are rings."""
        self.rings += [None] * (index + 1 - len(self.rings))
        self.rings[index] = ring
        while self.rings[-1] is None:
            self.rings.pop()
        self.indexes = len(self.rings)
        self.words = (self.indexes + 63) // 64 if self.indexes > self.polled else 0
        if ring is not None:
            self.look_again(index)

    cdef bint ready(self) noexcept nogil:
        cdef int index
        for index in range(self.polled):
            if (<Ring>self.ring_pointers[index]).peek() != NULL:
                return True
        for index in range(self.words):
            if load_acquire(&self.control_block.ready[index]):
                return True
        return False

    cdef bint ready_soon(self) noexcept nogil:
        """Looks a few times, since a look costs less than reading the clock between looks does."""
        for _ in range(LOOKS_IN_A_ROW):
            if self.ready():
                return True
            relax()
        return False

    cpdef void prefer(self, int index) noexcept:
        """Gives it the next turn."""
        self.cursor = index - 1

    cpdef int next_ready(self) noexcept:
        """The next ring in turn that may have been written to, or -1. Call `look_again` unless it is then emptied."""
        cdef uint64_t* word
        if not self.ready():
            return -1
        for _ in range(self.indexes):
            self.cursor = self.cursor + 1 if self.cursor + 1 < self.indexes else 0
            if self.cursor >= self.polled:
                word = &self.control_block.ready[self.cursor // 64]
                if load_acquire(word) >> self.cursor % 64 & 1:
                    fetch_and(word, ~(1ULL << self.cursor % 64))
                    if self.rings[self.cursor] is not None:
                        return self.cursor
            elif (<Ring>self.ring_pointers[self.cursor]).peek() != NULL:
                return self.cursor
        if self.words and self.indexes % 64:  # Bits beyond the last ring would keep it ready for ever.
            fetch_and(&self.control_block.ready[self.words - 1], (1ULL << self.indexes % 64) - 1)
        return -1

    cpdef void look_again(self, int index) noexcept:
        if index >= self.polled:
            fetch_or(&self.control_block.ready[index // 64], 1ULL << index % 64)

    cdef bint arm(self) noexcept nogil:
        """Asks writers for a wake-up. False if a packet is here already, so that the caller must not sleep."""
        exchange(&self.control_block.asleep, 1)
        full_fence()
        if self.ready():
            self.disarm()
            return False
        return True

    cdef void disarm(self) noexcept nogil:
        store_release(&self.control_block.asleep, 0)
