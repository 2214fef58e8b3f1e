"""The names of a rank's counters, gauges and histograms, which are the keys of its `Telemetry`."""

from itertools import product

from tagwire_common.protocol.views import PROTOCOLS as PROTOCOLS

DIRECTIONS = ("sent", "received")
TRANSPORTS = ("shm", "zmq", "self")
TIMER_KINDS = ("timeout", "ack", "retransmit")
TIMER_EVENTS = ("armed", "fired", "cancelled")
ACCESS_KINDS = ("put", "get", "accumulate")
QUEUES = ("posted", "unexpected", "send")

# The order of these three tables is that of the enumerations in tagwire/_native/metrics.pxd.
COUNTERS = (
    *(".".join(parts) for parts in product(("messages", "bytes"), DIRECTIONS, PROTOCOLS, TRANSPORTS)),
    *(".".join(parts) for parts in product(("timers",), TIMER_KINDS, TIMER_EVENTS)),
    "credit_stalls.bytes",
    "credit_stalls.envelopes",
    "retransmissions",
    "truncations",
    "blocked_ns",
    "polls",  # Calls of test or iprobe that found nothing.
    "refused_frames",
    "refused_connections",
    *(".".join(parts) for parts in product(("accesses", "access_bytes"), ACCESS_KINDS, TRANSPORTS)),
)
GAUGES = tuple(".".join(parts) for parts in product(("queue_depth", "queue_bytes"), QUEUES))

HISTOGRAM_BOUNDS = 25
_FROM_A_MICROSECOND = tuple((1 << step) / 1e6 for step in range(HISTOGRAM_BOUNDS))
HISTOGRAMS = {
    "match_expected": _FROM_A_MICROSECOND,
    "match_unexpected": _FROM_A_MICROSECOND,
    "rendezvous_handshake": _FROM_A_MICROSECOND,
    "timer_lateness": _FROM_A_MICROSECOND,
    "match_search": tuple(bound / 32 for bound in _FROM_A_MICROSECOND),
}
"""Each histogram's upper bounds, in seconds."""
