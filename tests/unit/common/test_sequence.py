"""The control link's sequence numbers, over a network that loses, repeats and reorders."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire_common.session.sequence import Packet, Sequencer
from tagwire_worker.uplink.spool import Spool


class End:
    def __init__(self):
        self.sequencer = Sequencer()
        self.sent = []
        self.received = []

    def say(self):
        self.sent.append(b"%d" % len(self.sent))
        self.sequencer.queue(self.sent[-1])

    def packets(self, now):
        batches = self.sequencer.due(now) or [(0, [])]
        return [Packet("", "", "", first, bodies, self.sequencer.taken) for first, bodies in batches]

    def hear(self, packet, now):
        self.received += self.sequencer.take(packet, now)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True))
def test_every_body_arrives_once_and_in_order(random):
    ends, in_flight, now = (End(), End()), [], 0.0
    for _ in range(200):
        now += random.random() / 4
        side = random.randrange(2)
        match random.choice(["say", "flush", "arrive", "arrive", "lose", "repeat", "reconnect"]):
            case "say":
                ends[side].say()
            case "flush":
                in_flight += [(ends[1 - side], packet) for packet in ends[side].packets(now)]
            case "reconnect":
                ends[side].sequencer.rewind()
            case fate if in_flight:
                end, packet = in_flight.pop(random.randrange(len(in_flight)))
                if fate != "lose":
                    end.hear(packet, now)
                if fate == "repeat":
                    in_flight.append((end, packet))
        assert ends[side].received == ends[1 - side].sent[: len(ends[side].received)]
    for side in (0, 1) * 3:
        now += 5
        for packet in ends[side].packets(now):
            ends[1 - side].hear(packet, now)
    assert [end.received for end in ends] == [end.sent for end in reversed(ends)]
    assert not any(end.sequencer.backlog or end.sequencer.backlog_bytes for end in ends)


def test_no_more_than_a_window_is_in_flight():
    sequencer = Sequencer()
    for _ in range(100):
        sequencer.queue(bytes(1 << 20))
    assert sum(len(bodies) for _, bodies in sequencer.due(0.0)) == 4
    assert sequencer.due(0.5) == []
    sequencer.take(Packet("", "", taken=1), 0.5)
    assert [first for first, _ in sequencer.due(0.5)] == [4]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.none() | st.booleans() | st.binary(max_size=200), max_size=80))
def test_the_spool_is_a_queue_wherever_its_records_lie(steps):
    spool, model = Spool(None, memory_bytes=300, disk_bytes=1000), []
    for step in steps:
        if isinstance(step, bytes):
            spool.append(step)
            model.append(step)
        elif step is not None:
            spool.use_disk = step
        elif model:
            assert spool.popleft() == model.pop(0)
    assert [spool.popleft() for _ in range(len(spool))] == model


def test_a_spool_is_full_when_the_disk_is(tmp_path):
    working, broken = (Spool(folder, 1000, 10_000) for folder in (tmp_path, tmp_path / "missing"))
    for spool, fits in ((working, 100), (broken, 6)):
        spool.use_disk = True
        while not spool.full:
            spool.append(bytes(100))
        assert fits <= len(spool) <= fits + 5
        spool.close()
