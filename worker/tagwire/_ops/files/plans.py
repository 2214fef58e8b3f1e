"""Whether the ranks of a collective access aggregate it, and who then takes which part of the file.

The range that they access is cut into *windows*, and each *aggregator* has a run of those, one for each round.
"""

from __future__ import annotations

from tagwire import _tuning as tuning
from tagwire._native.tables import Table
from tagwire._ops.files.access import Access

# The words of a rank's offer. Only rank 0's hints count.
LOW = 0
HIGH = 1
NBYTES = 2
WINDOW = 3
AGGREGATORS = 4

AGGREGATED_EXTENT = tuning.AGGREGATED_EXTENT
AGGREGATED_FROM = tuning.AGGREGATED_FROM
AGGREGATED_SPREAD = tuning.AGGREGATED_SPREAD
EXTENDING = 8
"""A write that makes a file longer is aggregated with extents so many times as long, since each costs far more."""
SMALLEST_WINDOW = 64 << 10
PAGE = 4096
SPARSEST = 4
"""Data that fills less than one part in so many of its range is not aggregated. That also bounds the empty rounds."""


class Plan:
    """Every rank makes the same. The fields start at zero."""

    offers: Table
    size: int
    low: int
    high: int
    """Both 0 if no rank has anything left."""
    pays: bool
    start: int
    window: int
    aggregators: int
    rounds: int

    def make(self, offers: Table) -> None:
        self.offers, self.size = offers, offers.rows
        total = spans = sharers = 0
        for rank in range(self.size):
            low, high = offers.get(rank, LOW), offers.get(rank, HIGH)
            if high:
                self.low, self.high = min(self.low, low) if sharers else low, max(self.high, high)
                total, sharers = total + offers.get(rank, NBYTES), sharers + 1
                spans += min(high - low, 0x7FFF_FFFF_FFFF_FFFF - spans)
        self.pays = spans > self.high - self.low and total >= (self.high - self.low) // SPARSEST
        if not self.pays:
            return
        self.aggregators = min(offers.get(0, AGGREGATORS), self.size)
        self.start = self.low - self.low % PAGE
        share = (self.high - self.start - 1) // (self.aggregators * PAGE) * PAGE + PAGE
        self.window = min(offers.get(0, WINDOW), max(share, SMALLEST_WINDOW))
        self.start = self.low - self.low % min(self.window, PAGE)
        windows = (self.high - self.start - 1) // self.window + 1
        self.rounds = (windows - 1) // self.aggregators + 1
        self.aggregators = (windows - 1) // self.rounds + 1

    def rank_of(self, aggregator: int) -> int:
        """They are spread evenly, and so over the workers."""
        return aggregator * self.size // self.aggregators

    def range_of(self, aggregator: int, round_: int) -> tuple[int, int]:
        index = aggregator * self.rounds + round_
        if index > (self.high - self.start - 1) // self.window:
            return 0, 0
        start = self.start + index * self.window
        return max(start, self.low), start + min(self.window, self.high - start)

    def reaches(self, rank: int, low: int, high: int) -> bool:
        return self.offers.get(rank, LOW) < high and low < self.offers.get(rank, HIGH)


def suits(access: Access) -> bool:
    """Otherwise the rank does better by itself. An atomic access must be one, under its lock."""
    file, view = access.file, access.view.extents
    if access.is_over or file.core.size == 1 or file.is_atomic or not file.is_regular or not view.is_ordered:
        return False
    wish = file.hints.get("collective_buffering")
    if wish in ("true", "false"):
        return wish == "true"
    if view.mean_extent >= EXTENDING * AGGREGATED_EXTENT or access.nbytes < AGGREGATED_FROM * view.mean_extent:
        return False
    if view.mean_extent >= AGGREGATED_EXTENT:
        return access.writes and file.is_local and view.offset_of(access.position + access.nbytes - 1) >= file.size()
    if access.writes or not file.is_local:
        return True
    # From this host's cache, it costs less to read a few other ranks' bytes too than to get one's own by message.
    span = view.offset_of(access.position + access.nbytes - 1) - view.offset_of(access.position)
    return span // AGGREGATED_SPREAD > access.nbytes


def offer(access: Access, nbytes: int) -> tuple[int, ...]:
    """For the first `nbytes` of the stage."""
    view, hints = access.view.extents, access.file.hints
    window, aggregators = _hint(hints, "cb_buffer_size", tuning.AGGREGATION_BYTES), _hint(hints, "cb_nodes", 1 << 30)
    if not nbytes:
        return 0, 0, 0, window, aggregators
    low, high = view.offset_of(access.position), view.offset_of(access.position + nbytes - 1) + 1
    return low, high, nbytes, window, aggregators


def _hint(hints: dict[str, str], key: str, default: int) -> int:
    """A hint that makes no sense is ignored, as the standard allows."""
    text = hints.get(key)
    return min(int(text), 1 << 30) if text is not None and text.isdecimal() and int(text) else default


def plan(offers: Table) -> Plan:
    made = Plan.__new__(Plan)
    made.make(offers)
    return made
