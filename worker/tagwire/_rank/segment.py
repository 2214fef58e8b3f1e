"""The worker's side of a world's shared memory."""

import os
import time
from collections.abc import Callable
from itertools import compress
from typing import Self

import msgspec

from tagwire._native import linux
from tagwire._rank import layout
from tagwire_common.protocol import metric_names
from tagwire_common.protocol.views import Histogram, Telemetry, Wait


class Segment:
    """A memfd with the rings and telemetry of a world's ranks on one worker, and an eventfd for each of them."""

    def __init__(self, memory_layout: layout.Layout, memory: int, eventfds: list[int]) -> None:
        self._layout = memory_layout
        self.memory = memory
        self.eventfds = eventfds

    @classmethod
    def create(cls, local_size: int, elders: int = 0) -> Self:
        segment = cls(layout.Layout(local_size, elders), linux.memfd_create(b"tagwire"), [])
        try:
            os.ftruncate(segment.memory, segment._layout.total_bytes)
            for _ in range(local_size):
                segment.eventfds.append(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC))
        except OSError:
            segment.close()
            raise
        return segment

    def read(self, local_rank: int, size: int) -> Telemetry:
        """The telemetry of the rank at `local_rank` in `RankConfig.local_ranks`, in a job of that size."""
        start = self._layout.telemetry(local_rank)
        block = os.pread(self.memory, layout.telemetry_bytes(size), start)
        return decode_telemetry(block, lambda: os.pread(self.memory, 8, start + 8 * layout.WAIT_WORD))

    def is_waiting(self, local_rank: int) -> bool:
        """Whether the rank is blocked or polling at this instant."""
        word = os.pread(self.memory, 8, self._layout.telemetry(local_rank) + 8 * layout.WAITING_UNTIL_WORD)
        return int.from_bytes(word, "little") > time.monotonic_ns()

    def close(self) -> None:
        if self.memory >= 0:
            for descriptor in (self.memory, *self.eventfds):
                os.close(descriptor)
            self.memory, self.eventfds = -1, []


def decode_telemetry(block: bytes, wait_version_now: Callable[[], bytes] | None = None) -> Telemetry:
    words: list[int] = memoryview(block).cast("q").tolist()
    gauges_start = len(metric_names.COUNTERS)
    histograms = {}
    for index, name in enumerate(metric_names.HISTOGRAMS):
        start = gauges_start + len(metric_names.GAUGES) + index * layout.HISTOGRAM_WORDS
        *counts, total_ns = words[start : start + layout.HISTOGRAM_WORDS]
        histograms[name] = Histogram(counts, total_ns / 1e9)
    stride = len(layout.PEER_FIELDS)
    return Telemetry(
        counters=dict(zip(metric_names.COUNTERS, words, strict=False)),
        gauges=dict(zip(metric_names.GAUGES, words[gauges_start:], strict=False)),
        histograms=histograms,
        waited_ns=words[layout.WAITED_WORD],
        wait=_decode_wait(block, words, wait_version_now),
        **{name: _by_peer(words[layout.PEERS_WORD + index :: stride]) for index, name in enumerate(layout.PEER_FIELDS)},
    )


def _by_peer(counts: list[int]) -> dict[int, int]:
    return dict(zip(compress(range(len(counts)), counts), filter(None, counts), strict=True))


def _decode_wait(block: bytes, words: list[int], version_now: Callable[[], bytes] | None) -> Wait | None:
    start = 8 * layout.WAIT_WORD
    version, since, length = words[layout.WAIT_WORD : layout.WAIT_WORD + 3]
    if not length or version % 2 or (version_now and version_now() != block[start : start + 8]):
        return None
    try:
        wait = msgspec.msgpack.decode(block[start + 24 : start + 24 + length], type=Wait)
    except (msgspec.DecodeError, ValueError, RecursionError):  # The rank's own program can write to this memory.
        return None
    return msgspec.structs.replace(wait, seconds=(time.monotonic_ns() - since) / 1e9)
