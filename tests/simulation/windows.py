"""One window for all of a scenario's ranks: its memory, what their programs do to it, and what must come of that.

Each rank's part has a counter that all add to, a block that its lock guards, and a strip for each origin. The guarded
block holds one number many times over, so an update that another overtakes, or a read that one does, shows as a mix.
"""

import os
from random import Random
from typing import NamedTuple

import numpy as np

from simulation.ledger import Violation
from tagwire._engine.operation import Scope
from tagwire._engine.windows import Target, Window
from tagwire._native import arithmetic, locks, shapes, states, windows
from tagwire._native.buffers import buffer_of
from tagwire._native.locks import LockTable
from tagwire._native.windows import Access, WindowMemory

CONTEXT = 4
GUARDED = 5_000
STRIP = 12_000
"""In 8-byte numbers. Both are longer than what is copied, and than a fragment."""
SUM = arithmetic.kernel("SUM", "i8")
MAXLOC = arithmetic.kernel("MAXLOC", "i8_i4")
PAIR = np.dtype([("value", "i8"), ("index", "i4")])


class Update(NamedTuple):
    """Takes exclusive locks in this order, and adds one to the block that each guards."""

    targets: tuple[int, ...]


class Read(NamedTuple):
    target: int
    may_queue: bool


class Count(NamedTuple):
    target: int
    times: int


class Accesses(NamedTuple):
    """Of every kind, to the rank's own strip."""

    target: int
    seed: int


class Failed(Exception):
    """A call would have raised."""


def steps_for(random, scenario, rank):
    def target():
        return random.choice((0, random.randrange(scenario.size)))

    for _ in range(0 if scenario.sound else random.randint(1, 3)):
        yield Update(tuple(random.sample(range(min(3, scenario.size)), min(2, scenario.size))))
    for _ in range(random.randint(0, 6)):
        yield random.choice(
            [
                Update(tuple(sorted({target(), target()}))),
                Read(target(), random.random() < 0.8),
                Count(target(), random.randint(1, 6)),
                Accesses(target(), random.randrange(1 << 30) + rank),
            ]
        )


class SharedWindow:
    def __init__(self, world):
        self.world, size = world, world.scenario.size
        self.parts = [np.zeros(1 + GUARDED + size * STRIP, "i8") for _ in range(size)]
        self.tables = [LockTable(bytearray(locks.table_bytes(size)), 0, size) for _ in range(size)]
        self.holders = [{} for _ in range(size)]
        self.updates = [0] * size
        self.counts = [[] for _ in range(size)]
        self.is_allocated = world.random.random() < 0.5
        for table in self.tables:
            table.initialize()

    def open(self, node):
        """Memory of the program's is reached through the kernel, which also copies within one process."""
        size = len(self.parts)
        targets = [Target(rank, rank, part.nbytes, 8) for rank, part in enumerate(self.parts)]
        for rank in (node.rank, *node.mates):
            target, part, is_mapped = targets[rank], self.parts[rank], self.is_allocated or rank == node.rank
            target.table = self.tables[rank]
            if is_mapped or self.world.scenario.single_copy:
                target.memory = WindowMemory(part, part.ctypes.data, 0 if is_mapped else os.getpid(), target.table)
        window = Window(Scope(CONTEXT, range(size), node.rank), targets, False)
        node.engine.one_sided.open(window)
        return window

    def note_lock(self, rank, target, mode):
        others = self.holders[target]
        if others and locks.EXCLUSIVE in (mode, *others.values()):
            raise Violation("exclusion", f"rank {rank} got the lock on rank {target}, which {list(others)} hold")
        others[rank] = mode

    def check_totals(self):
        for rank, part in enumerate(self.parts):
            if sorted(self.counts[rank]) != list(range(part[0])):
                raise Violation("atomic", f"the counter of rank {rank} is {part[0]}, and gave {self.counts[rank]}")
            if (part[1 : 1 + GUARDED] != self.updates[rank]).any():
                raise Violation("atomic", f"the block of rank {rank} has lost some of {self.updates[rank]} updates")


class Origin:
    """Plays a rank's steps, in the order of calls that `_ops/windows` makes."""

    def __init__(self, node, block):
        self._node, self._block, self._engine = node, block, node.engine.one_sided
        self._shared = node.world.window
        self.window = self._shared.open(node)
        self._held = []
        self._strips = {}

    def play(self, step):
        try:
            yield from {Update: self._update, Read: self._read, Count: self._count, Accesses: self._accesses}[
                type(step)
            ](*step)
        except Failed:
            self._strips.clear()
        while self._held:
            try:
                yield from self._unlock(self._held[-1])
            except Failed:
                continue

    def _update(self, ranks):
        for rank in ranks:
            yield from self._lock(rank, locks.EXCLUSIVE, True)
        for rank in ranks:
            block = np.empty(GUARDED, "i8")
            self._access(rank, windows.GET, 1, None, block)
            yield from self._flush(rank, True)
            self._check_block(rank, block)
            self._access(rank, windows.PUT, 1, block + 1, None)
            self._shared.updates[rank] += 1

    def _read(self, rank, may_queue):
        if (yield from self._lock(rank, locks.SHARED, may_queue)):
            block, expected = np.empty(GUARDED, "i8"), self._shared.updates[rank]
            self._access(rank, windows.GET, 1, None, block)
            yield from self._unlock(rank)
            self._check_block(rank, block, expected)

    def _check_block(self, rank, block, expected=None):
        expected = self._shared.updates[rank] if expected is None else expected
        if (block != expected).any():
            raise Violation("exclusion", f"the block of rank {rank} has {set(block.tolist())}, not {expected}")

    def _count(self, rank, times):
        seen = np.empty((times, 1), "i8")
        for each in seen:
            self._access(rank, windows.COMBINE, 0, np.ones(1, "i8"), each, SUM)
        yield from self._flush(rank, True)
        if (np.diff(seen[:, 0]) <= 0).any():
            raise Violation("order", f"the counter of rank {rank} gave {seen[:, 0]}")
        self._shared.counts[rank] += seen[:, 0].tolist()

    def _accesses(self, rank, seed):
        random, first = Random(seed), 1 + GUARDED + self._node.rank * STRIP
        actual = self._shared.parts[rank][first : first + STRIP]
        model, fetches = self._strips.setdefault(rank, actual.copy()), []
        for _ in range(random.randint(1, 8)):
            stride = random.choice((1, 1, 2))
            count = random.choice((1, 2, random.randint(1, 900), random.randint(4_000, 5_900)))
            start = random.randint(0, STRIP - count * stride)
            items = model[start : start + count * stride : stride]
            action, data, kernel = _choose(random, items)
            result = np.empty_like(items) if action in (windows.GET, windows.NO_OP, windows.SWAP_IF_EQUAL) else None
            if action in (windows.REPLACE, windows.COMBINE) and random.random() < 0.5:
                result = np.empty_like(items)
            if result is not None:
                fetches.append((result, items.copy()))
            _apply(action, kernel, items, data)
            shape = shapes.strided(count, 8, 8 * stride)
            prefers_request = random.random() < 0.3
            operation = self._access(rank, action, first + start, data, result, kernel, shape, prefers_request)
            if action == windows.GET or random.random() < 0.3:
                yield from self._wait("Wait", operation)
            if operation.done and data is not None:
                data[:] = -1
        yield from self._flush(rank, False)
        if (actual != model).any() or any((result != expected).any() for result, expected in fetches):
            raise Violation("intact", f"rank {self._node.rank}'s accesses to rank {rank} had the wrong effect")

    def _access(self, rank, action, start, data, result, kernel=None, shape=None, prefers_request=False):
        self._node.world.retired.append(data)
        access = Access()
        access.action, access.kernel = action, kernel
        access.data, access.result = (None if each is None else buffer_of(each, True) for each in (data, result))
        access.offset, access.shape = 8 * start, shape
        access.nbytes = (data if result is None else result).nbytes
        access.itemsize = 8 if kernel is None else kernel.itemsize
        operation = self._engine.access(self.window, self.window.targets[rank], access, prefers_request)
        self._settle()
        self._check(operation)
        return operation

    def _lock(self, rank, mode, may_queue):
        request = self._engine.lock(self.window, self.window.targets[rank], mode, may_queue)
        yield from self._wait("Lock", request)
        if not request.cancelled:
            self._held.append(rank)
            self._shared.note_lock(self._node.rank, rank, mode)
        return not request.cancelled

    def _unlock(self, rank):
        target = self.window.targets[rank]
        if not self._engine.can_unlock(target):
            yield from self._block("Unlock", [self._engine.flush(self.window, target, False)])
        self._held.remove(rank)
        del self._shared.holders[rank][self._node.rank]
        self._engine.unlock(self.window, target)
        yield from self._flush(rank, False)

    def _flush(self, rank, is_local):
        yield from self._wait("Flush", self._engine.flush(self.window, self.window.targets[rank], is_local))

    def _wait(self, call, operation):
        self._settle()
        yield from self._block(call, [operation])
        self._check(operation)

    def _check(self, operation):
        if operation.failure:
            if operation.failure != states.PEER_FAILED or operation.culprit not in self._node.world.dead:
                raise Violation("failure", f"a call failed with {operation.error!r}, although that rank has not died")
            raise Failed

    def _settle(self):
        self._node.transports.settle(self._node.engine, self._node.clock.now)


def _choose(random, items):
    """Pairs are 12 bytes long, so fragments end within them."""
    data = np.random.default_rng(random.randrange(1 << 30)).integers(0, 1 << 40, len(items))
    if len(items) == 1 and random.random() < 0.5:
        return windows.SWAP_IF_EQUAL, np.array([data[0], random.choice((items[0], 5))]), None
    action = random.choice((windows.PUT, windows.GET, windows.REPLACE, windows.COMBINE, windows.COMBINE, windows.NO_OP))
    kernel = None if action != windows.COMBINE else SUM if len(items) % 3 else MAXLOC
    return action, None if action in (windows.GET, windows.NO_OP) else data, kernel


def _apply(action, kernel, items, data):
    if action in (windows.PUT, windows.REPLACE) or (action == windows.SWAP_IF_EQUAL and items[0] == data[1]):
        items[:] = data[: len(items)]
    elif kernel is SUM:
        items += data
    elif kernel is MAXLOC:
        old, new = np.frombuffer(items.tobytes(), PAIR), np.frombuffer(data, PAIR)
        wins = (new["value"] > old["value"]) | ((new["value"] == old["value"]) & (new["index"] < old["index"]))
        items[:] = np.frombuffer(np.where(wins, new, old).tobytes(), "i8")
