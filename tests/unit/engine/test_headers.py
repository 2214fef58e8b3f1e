"""The header parsers against the layouts in docs/internals/wire-protocol.md, and the telemetry's two descriptions."""

import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire._native import metrics
from tagwire._native.buffers import Buffer, buffer_of
from tagwire._native.headers import FrameHeader, Packet
from tagwire._rank import layout
from tagwire_common.protocol import metric_names

PACKET = struct.Struct("<BBHIqqqqq")
FRAME = struct.Struct("<BBHIqqq")
word = st.integers(0, 2**63 - 1) | st.integers(-2, 2)
KINDS = st.integers(0, 21) | st.sampled_from([0x11, 0x34, 0x35, 0x41])
start = (st.sampled_from([6, 6, 6, 5, 7]), KINDS, st.integers(0, 140), st.integers(0, 2**32 - 1))
seeded = settings(max_examples=500, derandomize=True, deadline=None, database=None)


@seeded
@given(st.binary(max_size=90) | st.builds(PACKET.pack, *start, *[word] * 5), st.sampled_from([0, 0, 3, -1]))
def test_a_packet_header_is_read_exactly_or_refused(data, at):
    packet, valid = Packet(), 0 <= at <= len(data) - PACKET.size
    if valid:
        version, kind, flags, length, *words = PACKET.unpack_from(data, at)
        valid = version == 6 and 1 <= kind <= 20 and flags < 128 and min(words) >= 0
    assert packet.decode(buffer_of(data, False), at) == valid
    if valid:
        number, signature = packet.label >> 23 << 48 | packet.number, packet.label % 2**23 << 40 | packet.signature
        assert [packet.kind, packet.context, packet.tag, packet.size, number, signature] == [kind, *words]
        again = Buffer(PACKET.size)
        packet.encode(again, 0, length, flags)
        assert bytes(again) == data[at : at + PACKET.size]


@seeded
@given(st.binary(max_size=60) | st.builds(FRAME.pack, *start, word, word, word))
def test_a_frame_header_is_read_exactly_or_refused(data):
    header, valid = FrameHeader(), len(data) >= FRAME.size
    if valid:
        version, kind, epoch, sender, _, sequence, acknowledged = FRAME.unpack_from(data)
        valid = version == 6 and 1 <= kind % 16 <= 4 and kind // 16 < 4 and min(sequence, acknowledged) >= 0
    assert header.decode(buffer_of(data, False)) == valid
    if valid:
        assert (header.epoch, header.sender, header.sequence) == (epoch, sender, sequence)
        again = Buffer(FRAME.size)
        header.encode(again)
        assert bytes(again) == data[: FRAME.size]


def test_ranks_write_their_telemetry_where_workers_read_it():
    place = [*metric_names.COUNTERS, *metric_names.GAUGES].index
    assert place("bytes.sent.eager.shm") == metrics.BYTES
    assert place("messages.sent.rendezvous.zmq") == metrics.MESSAGES + 3 * metrics.RENDEZVOUS + metrics.ZMQ
    assert place("timers.retransmit.fired") == metrics.TIMERS + 3 * metrics.RETRANSMIT_TIMER + metrics.FIRED
    assert place("credit_stalls.bytes") == metrics.BYTE_STALLS
    assert place("queue_bytes.send") == metrics.QUEUE_BYTES + metrics.SEND
    assert place("access_bytes.get.zmq") == metrics.ACCESS_BYTES + 3 + metrics.ZMQ
    for name in (
        "retransmissions",
        "truncations",
        "blocked_ns",
        "polls",
        "refused_frames",
        "refused_connections",
    ):
        assert place(name) == getattr(metrics, name.upper())
    assert (layout.WAITED_WORD, layout.WAITING_UNTIL_WORD) == (metrics.WAITED_NS, metrics.WAITING_UNTIL)
    assert (layout.PEER_FIELDS.index("waited_for_ns"), len(layout.PEER_FIELDS)) == (
        metrics.WAITED_FOR_NS,
        metrics.PEER_WORDS,
    )
    assert (layout.WAIT_WORD, layout.PEERS_WORD) == (metrics.WAIT, metrics.PEERS)
