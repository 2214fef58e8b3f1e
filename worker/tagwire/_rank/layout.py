"""Where everything lies in the shared memory of one world on one worker."""

from tagwire_common.limits import MAX_LOCAL_RANKS, MAX_RANKS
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
_MAPPED_UNIT = 64 << 10  # The largest page that there is.


def telemetry_bytes(size: int) -> int:
    """The part that is in use in a job that has had so many ranks."""
    return 8 * (PEERS_WORD + len(PEER_FIELDS) * size)


def _mappable(nbytes: int) -> int:
    return -(-nbytes // _MAPPED_UNIT) * _MAPPED_UNIT


TELEMETRY_ROOM = _mappable(telemetry_bytes(MAX_RANKS))


class Layout:
    """A control block and its files' counters for each of the world's ranks, then the rings, and then telemetry.

    The rings lead to and from each other, and each of the `elders`: the job's ranks that were running on the worker
    when this world came. Those count on from `local_size`. A rank of a younger world maps only up to `rings_start`.
    """

    def __init__(self, local_size: int, elders: int = 0) -> None:
        if local_size > MAX_LOCAL_RANKS:
            raise ValueError(f"one worker can run at most {MAX_LOCAL_RANKS} ranks of a job, not {local_size}")
        self.local_size = local_size
        self._writers = local_size + elders
        share = _RING_MEMORY_OF_A_RECEIVER * 4 // 5 // self._writers
        self.area_bytes = min(_LARGEST_AREA, max(_SMALLEST_AREA, 1 << share.bit_length() - 1))
        self.slots = self.area_bytes // _AREA_FOR_EACH_SLOT
        self._ring_bytes = _RING_TAIL + self.slots * _SLOT + self.area_bytes
        self.rings_start = local_size * (_PAGE + _COUNTER_BYTES)
        self.rings_end = _mappable(self.rings_start + local_size * (self._writers + elders) * self._ring_bytes)
        self.total_bytes = self.telemetry(local_size)

    def control_block(self, local_rank: int) -> int:
        return local_rank * _PAGE

    def counters(self, local_rank: int) -> slice:
        start = self.local_size * _PAGE + local_rank * _COUNTER_BYTES
        return slice(start, start + _COUNTER_BYTES)

    def ring(self, writer: int, reader: int) -> int:
        own_readers = min(reader, self.local_size)
        before = own_readers * self._writers + (reader - own_readers) * self.local_size
        return self.rings_start + (before + writer) * self._ring_bytes

    def telemetry(self, local_rank: int) -> int:
        return self.rings_end + local_rank * TELEMETRY_ROOM
