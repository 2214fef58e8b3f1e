MESSAGES: int
BYTES: int
TIMERS: int
BYTE_STALLS: int
ENVELOPE_STALLS: int
RETRANSMISSIONS: int
TRUNCATIONS: int
BLOCKED_NS: int
POLLS: int
REFUSED_FRAMES: int
REFUSED_CONNECTIONS: int
ACCESSES: int
ACCESS_BYTES: int
QUEUE_DEPTH: int
QUEUE_BYTES: int
MATCH_EXPECTED: int
MATCH_UNEXPECTED: int
HANDSHAKE: int
TIMER_LATENESS: int
MATCH_SEARCH: int
WAITED_NS: int
WAITING_UNTIL: int
WAIT: int
PEERS: int
EAGER: int
SYNC: int
RENDEZVOUS: int
SHM: int
ZMQ: int
SELF: int
POSTED: int
UNEXPECTED: int
SEND: int
TIMEOUT_TIMER: int
ACK_TIMER: int
RETRANSMIT_TIMER: int
ARMED: int
FIRED: int
CANCELLED: int
MESSAGES_SENT: int
BYTES_SENT: int
MESSAGES_MATCHED: int
PACKETS_SENT: int
PACKETS_TAKEN: int
WAITED_FOR_NS: int
ACCESSES_MADE: int
BYTES_PUT: int
BYTES_FETCHED: int
PEER_WORDS: int

class Metrics:
    def __init__(self, memory: object) -> None: ...
    def grow(self, size: int) -> None: ...
    def snapshot(self) -> bytes: ...
    def add(self, place: int, amount: int) -> None: ...
    def add_for_peer(self, peer: int, word: int) -> None: ...
    def queued(self, queue: int, entries: int, nbytes: int) -> None: ...
    def sent(self, peer: int, protocol: int, transport: int, nbytes: int) -> None: ...
    def matched(self, peer: int, protocol: int, transport: int, nbytes: int) -> None: ...
    def accessed(self, peer: int, kind: int, transport: int, put: int, fetched: int) -> None: ...
    def observe(self, histogram: int, ns: int) -> None: ...
    def begin_search(self) -> int: ...
    def end_search(self, began: int) -> None: ...
    def publish_wait(self, record: bytes, since: int) -> None: ...
