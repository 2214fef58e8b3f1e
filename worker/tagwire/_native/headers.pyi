from tagwire._native.buffers import Buffer

EVERY_BIT: int
VERSION: int
PACKET_HEADER_BYTES: int
FRAME_HEADER_BYTES: int
STRIPES: int
NUMBER_SHIFT: int
NUMBER_BITS: int
SIZES_BITS: int
EAGER: int
SYNC: int
REQUEST_TO_SEND: int
CLEAR_TO_SEND: int
DATA: int
FINISH: int
REFUSE: int
CREDIT: int
WANT_CREDIT: int
LEAVING: int
FUND: int
ABANDON: int
COMPARE: int
ACCESS: int
DESCRIBE: int
INQUIRE: int
ANSWER: int
LOCK: int
UNLOCK: int
VERDICT: int
LAST_KIND: int
ACTION: int
SHAPED: int
FETCHES: int
WANTS_ANSWER: int
DETAIL_SHIFT: int
ANSWERED: int
OUTSIDE: int
SHAPE: int
NOTES: int
FIRST: int
LAST: int
OBJECT: int
SPECULATIVE: int
COPIED: int
UNFUNDED: int
LENT: int
INTERNAL: int
PARTITIONED: int
PACKETS: int
ACK: int
PROBE: int
RESEND: int
OBJECTS: int
VARIED: int
SIZED: int

class Packet:
    kind: int
    flags: int
    context: int
    tag: int
    size: int
    number: int
    signature: int
    label: int
    payload: Buffer
    offset: int
    length: int
    must_copy: bool
    def encode(self, target: Buffer, at: int, length: int, flags: int) -> None: ...
    def decode(self, source: Buffer, at: int) -> bool: ...

class FrameHeader:
    kind: int
    stripe: int
    epoch: int
    sender: int
    incarnation: int
    sequence: int
    acknowledged: int
    def encode(self, target: Buffer) -> None: ...
    def decode(self, source: Buffer) -> bool: ...
