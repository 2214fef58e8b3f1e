"""The fixed headers of packets and of ZeroMQ frames. docs/internals/wire-protocol.md explains each field."""

import sys

cimport cython

cimport tagwire._native.contents as contents

if sys.byteorder != "little":
    raise ImportError("tagwire's wire format is little-endian, and this machine is not")


cdef struct RawFrameHeader:
    uint8_t version
    uint8_t kind
    uint16_t epoch
    uint32_t sender
    int64_t incarnation
    int64_t sequence
    int64_t acknowledged


cdef inline int64_t lowest_bits(int64_t word, int bits) noexcept:
    return word & (<int64_t>1 << bits) - 1


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Packet:
    """A header, and `length` bytes of `payload` from `offset`."""

    cdef void store(self, PacketHeader* header, Py_ssize_t length, int flags) noexcept:
        header.version, header.kind, header.flags, header.length = VERSION, self.kind, flags, length
        header.context, header.tag, header.size = self.context, self.tag, self.size
        header.number = self.number | self.label >> contents.BITS << NUMBER_BITS
        header.signature = lowest_bits(self.signature, SIZES_BITS) | (self.label & contents.SIGNATURE) << SIZES_BITS

    cdef void load(self, const PacketHeader* header) noexcept:
        self.kind, self.flags, self.length = header.kind, header.flags, header.length
        self.context, self.tag, self.size = header.context, header.tag, header.size
        self.number, self.signature = lowest_bits(header.number, NUMBER_BITS), lowest_bits(header.signature, SIZES_BITS)
        self.label = header.number >> NUMBER_BITS << contents.BITS | header.signature >> SIZES_BITS

    cpdef void encode(self, Buffer target, Py_ssize_t at, Py_ssize_t length, int flags) except *:
        """Writes the header of a fragment with that length and those flags."""
        cdef PacketHeader header
        self.store(&header, length, flags)
        if not 0 <= at <= target.nbytes - PACKET_HEADER_BYTES:
            raise ValueError("no room for a packet header")
        target.write(at, <char*>&header, PACKET_HEADER_BYTES)

    cpdef bint decode(self, Buffer source, Py_ssize_t at) noexcept:
        """Reads a header. False if there is no valid one."""
        cdef PacketHeader header
        if not 0 <= at <= source.nbytes - PACKET_HEADER_BYTES:
            return False
        source.read(at, <char*>&header, PACKET_HEADER_BYTES)
        self.load(&header)
        return (
            header.version == VERSION
            and EAGER <= header.kind <= LAST_KIND
            and header.flags < 2 * LENT
            and (header.context | header.tag | header.size | header.number | header.signature) >= 0
        )


@cython.final
cdef class FrameHeader:
    cpdef void encode(self, Buffer target) except *:
        cdef RawFrameHeader raw = RawFrameHeader(
            VERSION, self.kind | self.stripe << 4, self.epoch, self.sender, self.incarnation, self.sequence, self.acknowledged
        )
        if target.nbytes < FRAME_HEADER_BYTES:
            raise ValueError("no room for a frame header")
        target.write(0, <char*>&raw, FRAME_HEADER_BYTES)

    cpdef bint decode(self, Buffer source) noexcept:
        cdef RawFrameHeader raw
        if source.nbytes < FRAME_HEADER_BYTES:
            return False
        source.read(0, <char*>&raw, FRAME_HEADER_BYTES)
        self.kind, self.stripe, self.epoch, self.sender = raw.kind & 15, raw.kind >> 4, raw.epoch, raw.sender
        self.incarnation, self.sequence, self.acknowledged = raw.incarnation, raw.sequence, raw.acknowledged
        is_known = raw.version == VERSION and PACKETS <= self.kind <= RESEND and self.stripe < STRIPES
        return is_known and (raw.sequence | raw.acknowledged) >= 0
