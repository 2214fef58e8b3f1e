from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from tagwire._native.buffers cimport Buffer

cdef extern from "<stdint.h>":
    const int64_t EVERY_BIT "INT64_MAX"  # Of a tag or a context.

cpdef enum:
    VERSION = 6
    PACKET_HEADER_BYTES = 48
    FRAME_HEADER_BYTES = 32
    STRIPES = 4  # The most connections from one rank to another.
    NUMBER_SHIFT = 28  # A collective's number lies above this many bits of its tag.

cpdef enum:  # The widths of the two fields of a header that share their word with a label.
    NUMBER_BITS = 48
    SIZES_BITS = 40

cpdef enum:  # Packet kinds.
    EAGER = 1
    SYNC = 2
    REQUEST_TO_SEND = 3
    CLEAR_TO_SEND = 4
    DATA = 5
    FINISH = 6
    REFUSE = 7
    CREDIT = 8
    WANT_CREDIT = 9
    LEAVING = 10
    FUND = 11
    ABANDON = 12
    COMPARE = 13
    ACCESS = 14  # The kinds from here on are one-sided.
    DESCRIBE = 15
    INQUIRE = 16
    ANSWER = 17
    LOCK = 18
    UNLOCK = 19
    VERDICT = 20
    LAST_KIND = 20

cpdef enum:  # The signature of an ACCESS.
    ACTION = 7
    SHAPED = 8
    FETCHES = 16
    WANTS_ANSWER = 32
    DETAIL_SHIFT = 6  # Above it is the code of a kernel, or else the size of an item.

cpdef enum:  # The signature of an ANSWER.
    ANSWERED = 1  # No other follows for this request.
    OUTSIDE = 2

cpdef enum:  # The tag of a DESCRIBE.
    SHAPE = 0
    NOTES = 1

cpdef enum:  # Packet flags.
    FIRST = 1
    LAST = 2
    OBJECT = 4
    SPECULATIVE = 8
    COPIED = 16
    UNFUNDED = 32
    LENT = 64

cpdef enum:  # The flags in a context.
    INTERNAL = 1
    PARTITIONED = 2

cpdef enum:  # The kinds of frame.
    PACKETS = 1
    ACK = 2
    PROBE = 3
    RESEND = 4


cpdef enum:  # Signatures, which all ranks of a collective must share. The program's own messages have 0.
    OBJECTS = 1
    VARIED = 2  # Blocks whose sizes only their two ends know.
    SIZED = 3  # Plus the size in bytes, or a hash of several.

cdef struct PacketHeader:
    uint8_t version
    uint8_t kind
    uint16_t flags
    uint32_t length
    int64_t context
    int64_t tag
    int64_t size
    int64_t number  # With the site of a label above it.
    int64_t signature  # With the type signature of a label above it.


cdef class Packet:
    cdef public int kind, flags
    cdef public int64_t context, tag, size, number, signature, label
    cdef public Buffer payload
    cdef public Py_ssize_t offset, length
    cdef public bint must_copy  # Its send is over, so the payload is the program's again once the call returns.

    cdef void store(self, PacketHeader* header, Py_ssize_t length, int flags) noexcept
    cdef void load(self, const PacketHeader* header) noexcept
    cpdef void encode(self, Buffer target, Py_ssize_t at, Py_ssize_t length, int flags) except *
    cpdef bint decode(self, Buffer source, Py_ssize_t at) noexcept


cdef class FrameHeader:
    cdef public int kind, stripe
    cdef public int64_t epoch, sender, incarnation, sequence, acknowledged

    cpdef void encode(self, Buffer target) except *
    cpdef bint decode(self, Buffer source) noexcept
