from libc.stdint cimport int64_t

from tagwire._native.buffers cimport Buffer

# Places in a rank's telemetry, in 8-byte words. `metric_names` in tagwire_common has them in the same order.
cpdef enum:
    MESSAGES = 0
    BYTES = 18
    TIMERS = 36
    BYTE_STALLS = 45
    ENVELOPE_STALLS = 46
    RETRANSMISSIONS = 47
    TRUNCATIONS = 48
    BLOCKED_NS = 49
    POLLS = 50
    REFUSED_FRAMES = 51
    REFUSED_CONNECTIONS = 52
    ACCESSES = 53
    ACCESS_BYTES = 62
    QUEUE_DEPTH = ACCESS_BYTES + 9  # It follows the last counter.
    QUEUE_BYTES = QUEUE_DEPTH + 3
    MATCH_EXPECTED = QUEUE_BYTES + 3
    MATCH_UNEXPECTED = MATCH_EXPECTED + 27
    HANDSHAKE = MATCH_UNEXPECTED + 27
    TIMER_LATENESS = HANDSHAKE + 27
    MATCH_SEARCH = TIMER_LATENESS + 27
    WAITED_NS = MATCH_SEARCH + 27
    WAITING_UNTIL = WAITED_NS + 1
    WAIT = WAITING_UNTIL + 1
    PEERS = 736

cpdef enum:  # Labels.
    EAGER = 0
    SYNC = 1
    RENDEZVOUS = 2
    SHM = 0
    ZMQ = 1
    SELF = 2
    POSTED = 0
    UNEXPECTED = 1
    SEND = 2
    TIMEOUT_TIMER = 0
    ACK_TIMER = 1
    RETRANSMIT_TIMER = 2
    ARMED = 0
    FIRED = 1
    CANCELLED = 2

cpdef enum:  # The words of each peer.
    MESSAGES_SENT = 0
    BYTES_SENT = 1
    MESSAGES_MATCHED = 2
    PACKETS_SENT = 3
    PACKETS_TAKEN = 4
    WAITED_FOR_NS = 5
    ACCESSES_MADE = 6
    BYTES_PUT = 7
    BYTES_FETCHED = 8
    PEER_WORDS = 9


cdef class Metrics:
    cdef Buffer memory
    cdef int64_t* words
    cdef unsigned searches
    cdef Py_ssize_t nbytes

    cpdef void grow(self, int size) except *
    cpdef void add(self, int place, int64_t amount) noexcept
    cpdef void add_for_peer(self, int peer, int word) noexcept
    cpdef void queued(self, int queue, int64_t entries, int64_t nbytes) noexcept
    cpdef void sent(self, int peer, int protocol, int transport, int64_t nbytes) noexcept
    cpdef void matched(self, int peer, int protocol, int transport, int64_t nbytes) noexcept
    cpdef void accessed(self, int peer, int kind, int transport, int64_t put, int64_t fetched) noexcept
    cpdef void observe(self, int histogram, int64_t ns) noexcept
    cpdef int64_t begin_search(self) noexcept
    cpdef void end_search(self, int64_t began) noexcept
    cpdef void publish_wait(self, bytes record, int64_t since) noexcept
