"""Feeds a rank's engine whatever a peer with the job's secret could send, between calls of its own."""

import ctypes
import struct

from simulation.fuzz.choices import Choices
from tagwire._engine.engine import Engine
from tagwire._engine.operation import Operation, Scope
from tagwire._engine.wheel import TimerWheel
from tagwire._engine.windows import Target, Window
from tagwire._native import headers, locks, states
from tagwire._native.buffers import buffer_of
from tagwire._native.metrics import Metrics
from tagwire._native.windows import GET, Access, WindowMemory
from tagwire._native.wire import Wire
from tagwire._rank.layout import telemetry_bytes
from tagwire._transport.frames import FramedTransport
from tagwire._transport.selection import Transports
from tagwire._transport.send_queue import Backlog

SIZE, INCARNATION, EAGER_LIMIT, BUDGET, WINDOW = 3, 1, 32, 1 << 14, 1 << 14
FRAME = struct.Struct("<BBHIqqq")
PACKET = struct.Struct("<BBHIqqqqq")
LOOP = struct.Struct("<qqqqii")
PART = 64
FENCE = b"\xa5" * 16


class _Wire(Wire):
    def __init__(self):
        self.arrived = []

    def send(self, peer, head, body, offset, length):
        assert not length or 0 <= offset <= offset + length <= body.nbytes, "it would send what is not its buffer's"

    def hold(self, peer, head, length):
        assert length <= head.nbytes

    def withdraw(self):
        return True

    def receive(self):
        if not self.arrived:
            return False
        self.head, self.body = (buffer_of(bytearray(part), False) for part in self.arrived.pop())
        return True

    def disconnect(self, peer):
        pass


class _Rank:
    def __init__(self):
        counts = Metrics(bytearray(telemetry_bytes(SIZE)))
        wheel, backlog = TimerWheel(counts, 0), Backlog(counts, 0)
        self.now = 0
        self.wire = _Wire()
        self.framed = FramedTransport(backlog, wheel, self.wire, 0, INCARNATION, WINDOW // 2)
        self.framed.add(0, SIZE, WINDOW)
        self.transports = Transports(0, backlog, None, self.framed)
        self.engine = Engine(0, self.transports, wheel, counts, EAGER_LIMIT, BUDGET)
        self.engine.add_world(0, SIZE, SIZE)
        self.scope = Scope(0, range(SIZE), 0)
        self.engine.failures.open_scope(self.scope, 0)
        self.operations, self.fenced = [], []

    def call(self, choices):
        kind = choices.pick([states.SEND, states.RECEIVE, states.PROBE, states.CLAIM])
        operation = Operation(0, choices.pick([1, 2] if kind == states.SEND else [1, 2, -1]), choices.below(2))
        operation.kind, operation.scope = kind, self.scope
        self.fenced.append(memory := bytearray(FENCE + bytes(choices.below(80)) + FENCE))
        buffer = buffer_of(memoryview(memory)[len(FENCE) : -len(FENCE)], True)
        if kind == states.SEND:
            peer, mode = self.engine.peers.get(operation.peer), choices.below(2) * states.SYNCHRONOUS
            operation = self.engine.send(self.scope, peer, 0, operation.tag, 0, buffer, mode, self.now)
        else:
            operation.allocates = kind == states.RECEIVE and bool(choices.below(2))
            operation.buffer = buffer if kind == states.RECEIVE and not operation.allocates else None
            self.engine.receive(operation, self.now)
        self.operations.append(operation)

    def take(self, head, body=b""):
        self.wire.arrived.append((head, body))
        self.now += 30_000_000
        self.transports.progress(self.engine, None, self.now)

    def next_header(self, sender):
        link = self.framed.connection_to(sender).link
        return FRAME.pack(headers.VERSION, headers.PACKETS, 0, sender, INCARNATION, link.received + 1, link.sent)

    def check(self):
        """Nothing was written outside a buffer, and the peers' deaths still end every call."""
        for peer in range(1, SIZE):
            self.transports.peer_ended(self.engine, peer, True, self.now)
        assert all(operation.done for operation in self.operations), "a call outlives its peer"
        assert all(memory.startswith(FENCE) and memory.endswith(FENCE) for memory in self.fenced), "a buffer overflowed"


def _packet(choices):
    payload = bytes(choices.number() % 100)
    length = choices.number() % (1 << 32) if choices.below(16) == 15 else len(payload)
    kind, flags = choices.below(headers.COMPARE + 3), choices.below(134)
    context, tag = (choices.pick([0, 0, 1, choices.number()]) for _ in range(2))
    size, number, signature = choices.number(), choices.number(), flags % 5
    return PACKET.pack(headers.VERSION, kind, flags, length, context, tag, size, number, signature), payload


def frames(data):
    """Any bytes as a frame, and frame headers with any fields."""
    choices, rank = Choices(data), _Rank()
    while choices:
        match choices.below(4):
            case 0:
                rank.call(choices)
            case 1:
                rank.take(choices.bytes(choices.below(128)), choices.bytes(choices.below(16)))
            case 2:
                rank.take(rank.next_header(1) + choices.bytes(choices.below(128)), choices.bytes(choices.below(16)))
            case 3:
                start = headers.VERSION, choices.below(6), choices.below(3), choices.below(SIZE + 1), INCARNATION
                rank.take(FRAME.pack(*start, choices.number(), choices.number()) + b"".join(_packet(choices)))
    rank.check()


def packets(data):
    """Frames that the link accepts, full of packets that the protocols do not expect."""
    choices, rank = Choices(data), _Rank()
    while choices:
        if choices.below(3) == 0:
            rank.call(choices)
        else:
            parts = [part for _ in range(1 + choices.below(3)) for part in _packet(choices)]
            body = parts.pop() if choices.below(2) else b""
            rank.take(rank.next_header(choices.pick([1, 2])) + b"".join(parts), body)
    rank.check()


def one_sided(data):
    """Requests and answers with any fields, for a window and for accesses that await theirs."""
    choices, rank = Choices(data), _Rank()
    rank.fenced.append(memory := bytearray(FENCE + bytes(PART) + FENCE))
    targets = [Target(index, index, PART, 1) for index in range(SIZE)]
    table = targets[0].table = locks.LockTable(bytearray(locks.table_bytes(SIZE)), 0, SIZE)
    table.initialize()
    targets[0].memory = WindowMemory(memory, ctypes.addressof(ctypes.c_char.from_buffer(memory, len(FENCE))), 0, table)
    window, engine = Window(rank.scope, targets, False), rank.engine.one_sided
    engine.open(window)
    while choices:
        target = choices.pick(targets[1:])
        if choices.below(6) == 0:
            rank.fenced.append(room := bytearray(FENCE + bytes(8) + FENCE))
            access = Access()
            access.action, access.nbytes, access.result = GET, 8, buffer_of(memoryview(room)[16:24], True)
            rank.operations.append(engine.access(window, target, access, False))
        elif choices.below(12) == 0 and target.lock_request is None:
            rank.operations.append(engine.lock(window, target, locks.EXCLUSIVE, True))
        else:
            rank.take(rank.next_header(target.rank) + _one_sided_packet(choices))
    rank.check()


def _one_sided_packet(choices):
    def small():
        return choices.pick([0, 8, 16, choices.below(2 * PART), choices.number()])

    kind, tag, size = headers.ACCESS + choices.below(headers.LAST_KIND - headers.ACCESS + 1), small(), small()
    payload = bytes(choices.pick([0, 8, 16, choices.below(100)]))
    if kind == headers.DESCRIBE:
        loops = [
            (small(), small() % 5, small() % (1 << 62) - 8, small(), choices.below(3), 1)
            for _ in range(1 + choices.below(3))
        ]
        payload = b"".join(LOOP.pack(*loop) for loop in loops)
        tag, size = choices.below(2), choices.pick([len(payload), len(payload), size % 1000])
    signature = choices.below(64) | choices.pick([0, 1, 8, choices.below(256), small() % (1 << 30)]) << 6
    flags = choices.pick([3, 3, choices.below(4)])
    return PACKET.pack(headers.VERSION, kind, flags, len(payload), 0, tag, size, choices.below(4), signature) + payload
