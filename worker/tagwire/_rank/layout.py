"""Where everything lies in the shared memory of one job on one worker."""

from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_common.protocol.metric_names import COUNTERS, GAUGES, HISTOGRAM_BOUNDS, HISTOGRAMS

# A rank's telemetry is 8-byte words: counters, gauges, histograms, its waiting, and then these for each peer.
HISTOGRAM_WORDS = HISTOGRAM_BOUNDS + 2
WAITED_WORD = len(COUNTERS) + len(GAUGES) + len(HISTOGRAMS) * HISTOGRAM_WORDS
WAITING_UNTIL_WORD = WAITED_WORD + 1
WAIT_WORD = WAITING_UNTIL_WORD + 1
PEERS_WORD = 736
PEER_FIELDS = (
    *("messages_sent", "bytes_sent", "messages_matched", "packets_sent", "packets_taken", "waited_for_ns"),
    *("accesses", "bytes_put", "bytes_fetched"),
)

_PAGE = 4096
_RING_TAIL = 256
_SLOT = 128
_RING_MEMORY_OF_A_RECEIVER = 8 << 20
_SMALLEST_AREA, _LARGEST_AREA = 4 << 10, 256 << 10
_AREA_FOR_EACH_SLOT = 512
_COUNTER_BYTES = 128 << 10


class Layout:
    """For each of a worker's ranks: a control block, telemetry, a ring from each, and its files' counters."""

    def __init__(self, local_size: int, size: int) -> None:
        if local_size > MAX_LOCAL_RANKS:
            raise ValueError(f"one worker can run at most {MAX_LOCAL_RANKS} ranks of a job, not {local_size}")
        self.local_size = local_size
        share = _RING_MEMORY_OF_A_RECEIVER * 4 // 5 // local_size
        self.area_bytes = min(_LARGEST_AREA, max(_SMALLEST_AREA, 1 << share.bit_length() - 1))
        self.slots = self.area_bytes // _AREA_FOR_EACH_SLOT
        self.telemetry_bytes = 8 * (PEERS_WORD + len(PEER_FIELDS) * size)
        self._ring_bytes = _RING_TAIL + self.slots * _SLOT + self.area_bytes
        self._rank_bytes = _PAGE + -(-self.telemetry_bytes // _PAGE) * _PAGE
        self.rings_start = local_size * self._rank_bytes
        self._counters_start = -(-(self.rings_start + local_size * local_size * self._ring_bytes) // _PAGE) * _PAGE
        self.total_bytes = self._counters_start + local_size * _COUNTER_BYTES

    def control_block(self, local_rank: int) -> int:
        return local_rank * self._rank_bytes

    def telemetry(self, local_rank: int) -> int:
        return self.control_block(local_rank) + _PAGE

    def counters(self, local_rank: int) -> slice:
        start = self._counters_start + local_rank * _COUNTER_BYTES
        return slice(start, start + _COUNTER_BYTES)

    def ring(self, writer: int, reader: int) -> int:
        return self.rings_start + (reader * self.local_size + writer) * self._ring_bytes
