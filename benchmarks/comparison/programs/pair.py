"""Latency, bandwidth, streams and objects between two ranks: `pair.py API [SIZE...]`. Sizes leave out the last two."""

import sys

import numpy as np
from links import LINKS
from timing import report, seconds_each

KIB, MIB = 1 << 10, 1 << 20
SIZES = [8, 128, *(KIB * n for n in (1, 8, 32, 63, 65, 127, 129, 256)), MIB, 8 * MIB, 64 * MIB]
WINDOW = 64
WINDOW_BYTES = 16 * MIB
SMALL_OBJECT = {"step": 12, "name": "gradient", "loss": 0.25, "shape": (3, 4)}

link = LINKS[sys.argv[1]]()
rank, peer = link.rank, link.peer


def pattern(size):
    return np.resize(np.arange(1, 252, dtype=np.uint8), size)


def acknowledge():
    """A stream's clock runs until its last message has arrived."""
    if rank == 0:
        link.receive_object()
    else:
        link.send_object(None, peer)


def latency(size):
    outgoing, incoming = pattern(size), np.zeros(size, np.uint8)
    send, receive = link.send, link.receive

    def ping(count):
        for _ in range(count):
            send(outgoing, peer)
            receive(incoming, peer)

    def pong(count):
        for _ in range(count):
            receive(incoming, peer)
            send(outgoing, peer)

    seconds = seconds_each(pong if rank else ping, link.slowest) / 2
    assert np.array_equal(incoming, outgoing)
    return seconds


def windowed_stream(size):
    """Seconds for each message. All are sent from one buffer, and each of a window is received into its own."""
    window = max(1, min(WINDOW, WINDOW_BYTES // size))
    expected = pattern(size)
    buffers = [np.zeros(size, np.uint8) if rank else expected for _ in range(window)]
    start, wait_all = link.start_receive if rank else link.start_send, link.wait_all

    def repeat(count):
        for _ in range(count):
            wait_all([start(buffer, peer) for buffer in buffers])
        acknowledge()

    seconds = seconds_each(repeat, link.slowest) / window
    assert all(np.array_equal(buffer, expected) for buffer in buffers)
    return seconds


def blocking_stream(call, *arguments):
    def repeat(count):
        for _ in range(count * WINDOW):
            call(*arguments)
        acknowledge()

    return seconds_each(repeat, link.slowest) / WINDOW


def object_latency(value, send, receive):
    def repeat(count):
        for _ in range(count):
            if rank == 0:
                send(value, peer)
            received = receive()
            if rank == 1:
                send(value, peer)
        return received

    np.testing.assert_equal(repeat(1), value)
    return seconds_each(repeat, link.slowest) / 2


def streams():
    report(rank, "stream", "8 B, 64 in flight", windowed_stream(8))
    for name, size in (("8 B", 8), ("1 KiB", KIB)):
        seconds = blocking_stream(link.receive if rank else link.send, pattern(size), peer)
        report(rank, "stream", f"{name}, blocking", seconds)
    call = (link.receive_object,) if rank else (link.send_object, SMALL_OBJECT, peer)
    report(rank, "stream", "small dict, blocking", blocking_stream(*call))


def objects():
    plain = (link.send_object, link.receive_object)
    for name, value, calls in (
        ("small dict", SMALL_OBJECT, plain),
        ("list of 1,000 floats", [float(n) for n in range(1000)], plain),
        ("1 KiB array", pattern(KIB), plain),
        ("1 MiB array", pattern(MIB), plain),
        ("16 MiB array", pattern(16 * MIB), plain),
        ("16 MiB array, out of band", pattern(16 * MIB), link.out_of_band()),
    ):
        report(rank, "object", name, object_latency(value, *calls))


chosen = [int(size) for size in sys.argv[2:]]
for size in chosen or SIZES:
    report(rank, "latency", size, latency(size))
    report(rank, "bandwidth", size, windowed_stream(size))
if not chosen:
    streams()
    objects()
link.close()
