from libc.stdint cimport int64_t, uint64_t

from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport Packet, PacketHeader

cdef enum:
    INLINE_BYTES = 72
    BITMAP_WORDS = 64

cdef union Payload:
    char[INLINE_BYTES] bytes
    uint64_t start  # Of a larger one, in the area.

# Words that different ranks write lie 128 bytes apart, because processors fetch cache lines in pairs.
cdef struct Slot:
    uint64_t stamp
    PacketHeader header
    Payload payload

cdef struct Tail:
    uint64_t slots_taken
    uint64_t bytes_taken
    uint64_t fetching  # The number of the last lent message that the reader has begun to copy.
    char[104] apart
    uint64_t writer_wants_room
    uint64_t recalled  # That of the last one that the writer has taken back.

cdef struct ControlBlock:
    uint64_t asleep
    int64_t pid
    uint64_t cookie
    uint64_t cookie_address
    uint64_t relocations
    char[88] apart
    uint64_t can_help
    char[120] further_apart
    uint64_t[BITMAP_WORDS] ready


cdef class Ring:
    cdef Buffer memory, other_memory, lent
    cdef Tail* tail
    cdef Slot* slots
    cdef char* area
    cdef uint64_t slot_count, area_bytes, slots_done, bytes_done, slots_free_until, bytes_free_until, rewind_at
    cdef ControlBlock* other_block
    cdef int other_eventfd, ready_bit
    cdef readonly Py_ssize_t fragment_bytes
    cdef public int writer  # Its rank in the job, for the reader to note.

    cdef void map_slots(self) noexcept nogil
    cdef char* reserve(self, Py_ssize_t length) noexcept nogil
    cdef void rewind(self) noexcept nogil
    cdef void publish(self, Packet packet, Py_ssize_t length, int flags) noexcept
    cpdef bint put(self, Packet packet, Py_ssize_t length, int flags, int64_t patience_ns) noexcept
    cpdef void notify(self) noexcept
    cpdef bint reader_can_help(self, bint even_asleep) noexcept
    cdef PacketHeader* peek(self) noexcept nogil
    cpdef bint read(self, Packet packet) noexcept
    cpdef void consume(self) noexcept
    cdef void offer_room(self, uint64_t freed_area) noexcept nogil


cdef class Inbox:
    cdef Buffer memory
    cdef ControlBlock* control_block
    cdef readonly list rings
    cdef void** ring_pointers
    cdef int count, polled, indexes, words, local_rank, eventfd, cursor
    cdef uint64_t cookie  # Other ranks read it from this very place, to prove that they can.

    cpdef void put_ring(self, int index, Ring ring) except *
    cdef bint ready(self) noexcept nogil
    cdef bint ready_soon(self) noexcept nogil
    cpdef void prefer(self, int index) noexcept
    cpdef int next_ready(self) noexcept
    cpdef void look_again(self, int index) noexcept
    cdef bint arm(self) noexcept nogil
    cdef void disarm(self) noexcept nogil
