"""The posted and unexpected queues. They know envelopes, and nothing of packets or sockets.

Each queue keeps its entries in arrival order, and once it is deep, a hash index for each pattern in use: whether the
source is fixed, and the tag mask. So a search costs as much as there are patterns, however deep the queue.
"""

from __future__ import annotations

from tagwire import _tuning as tuning

EVERY_BIT = 2**63 - 1
SCANNED_DEPTH = tuning.SCANNED_DEPTH
INDEXED_DEPTH = tuning.INDEXED_DEPTH
SCANS_PER_INDEXED = tuning.SCANS_PER_INDEXED
SPREAD = 0x1E3779B97F4A7C15
MOST_UNEXPECTED_INDEXES = 16


class Entry:
    """An envelope. A message's is exact; a receive's may have ANY_SOURCE as its peer, and any mask."""

    context: int
    peer: int
    tag: int
    mask: int
    signature: int
    """What all ranks must agree on, for a collective's message. It plays no part in matching."""
    label: int
    """Its type signature and its sender's site, as `contents` describes them. Nor does this."""
    since: int
    order: int
    queued: bool
    older: Entry | None
    newer: Entry | None
    nodes: Node | None

    def __init__(self, context: int, peer: int, tag: int, mask: int = EVERY_BIT) -> None:
        self.context = context
        self.peer = peer
        self.tag = tag
        self.mask = mask

    def wants(self, context: int, source: int, tag: int) -> bool:
        return self.context == context and (self.peer < 0 or self.peer == source) and (self.tag ^ tag) & self.mask == 0


class Node:
    """An entry's place in one bucket, which is a circle that the index enters at the oldest."""

    entry: Entry
    index: Index
    key: int
    before: Node
    after: Node
    sibling: Node | None


class Index:
    def __init__(self, any_source: bool, mask: int) -> None:
        self.any_source = any_source
        self.mask = mask
        self.buckets: dict[int, Node] = {}
        self.newest: Entry | None = None
        """The last entry that was added, or else the one before it in the queue."""

    def key(self, context: int, source: int, tag: int) -> int:
        # Envelopes may collide, so whoever walks a bucket checks each entry.
        return (tag & self.mask) + context + (0 if self.any_source else source * SPREAD)

    def add(self, entry: Entry) -> None:
        node = Node.__new__(Node)
        node.entry = entry
        node.index = self
        node.key = self.key(entry.context, entry.peer, entry.tag)
        node.sibling = entry.nodes
        entry.nodes = node
        self.newest = entry
        oldest = self.buckets.setdefault(node.key, node)
        node.before = node if oldest is node else oldest.before
        node.after = oldest
        node.before.after = node
        oldest.before = node

    def discard(self, node: Node) -> None:
        key = node.key
        if self.newest is node.entry:
            self.newest = node.entry.older
        if node.after is node:
            del self.buckets[key]
        elif self.buckets[key] is node:
            self.buckets[key] = node.after
        node.before.after = node.after
        node.after.before = node.before
        node.before = node.after = None  # type: ignore[assignment]  # Frees it now, and not when cycles are collected.


class Queue:
    def __init__(self) -> None:
        self.oldest: Entry | None = None
        self.newest: Entry | None = None
        self.unindexed: Entry | None = None
        """In the posted queue, the oldest entry that is in no index. Nor is any newer one."""
        self.count = 0
        self.added = 0
        self.node_count = 0
        self.indexes: dict[int, Index] = {}

    def entries(self, most: int = EVERY_BIT) -> list[Entry]:
        found: list[Entry] = []
        entry = self.oldest
        while entry is not None and len(found) < most:
            found.append(entry)
            entry = entry.newer
        return found

    def remove(self, entry: Entry) -> None:
        if entry.nodes is not None:
            self._unindex(entry)
        elif entry is self.unindexed:
            self.unindexed = entry.newer
        if entry.older is None:
            self.oldest = entry.newer
        else:
            entry.older.newer = entry.newer
        if entry.newer is None:
            self.newest = entry.older
        else:
            entry.newer.older = entry.older
        entry.older = entry.newer = None
        entry.queued = False
        self.count -= 1

    def _insert(self, entry: Entry, older: Entry | None, newer: Entry | None) -> None:
        entry.older = older
        entry.newer = newer
        if older is None:
            self.oldest = entry
        else:
            older.newer = entry
        if newer is None:
            self.newest = entry
        else:
            newer.older = entry
        entry.queued = True
        entry.order = self.added
        self.added += 1
        self.count += 1

    def _unindex(self, entry: Entry) -> None:
        node = entry.nodes
        entry.nodes = None
        while node is not None:
            index = node.index
            index.discard(node)
            self.node_count -= 1
            if not index.buckets:
                del self.indexes[self._pattern(index.any_source, index.mask)]
            node = node.sibling

    def _pattern(self, any_source: bool, mask: int) -> int:
        return ~mask if any_source else mask


class PostedQueue(Queue):
    """An arrival asks the index of each pattern, and takes the oldest answer, or else scans the newer receives.

    Those are indexed once there are many, so one that is soon matched pays nothing for others that stand for long.
    """

    def add(self, receive: Entry) -> None:
        self._insert(receive, self.newest, None)
        if self.unindexed is None:
            self.unindexed = receive
        elif self.count - self.node_count > INDEXED_DEPTH:
            self._index_all()

    def find(self, context: int, source: int, tag: int) -> Entry | None:
        entry = self.oldest
        if entry is None or entry.wants(context, source, tag):
            return entry
        if self.count - self.node_count > SCANNED_DEPTH:
            self._index_all()
        entry = self._find_indexed(context, source, tag) if self.node_count else None
        if entry is None:
            entry = self.unindexed
            while entry is not None and not entry.wants(context, source, tag):
                entry = entry.newer
        return entry

    def _find_indexed(self, context: int, source: int, tag: int) -> Entry | None:
        best = None
        for index in self.indexes.values():
            first = node = index.buckets.get(index.key(context, source, tag))
            while node is not None and not node.entry.wants(context, source, tag):
                node = None if node.after is first else node.after
            if node is not None and (best is None or node.entry.order < best.order):
                best = node.entry
        return best

    def _index_all(self) -> None:
        while self.unindexed is not None:
            self._index(self.unindexed)
            self.unindexed = self.unindexed.newer

    def _index(self, receive: Entry) -> None:
        pattern = self._pattern(receive.peer < 0, receive.mask)
        index = self.indexes.get(pattern)
        if index is None:
            index = self.indexes[pattern] = Index(receive.peer < 0, receive.mask)
        index.add(receive)
        self.node_count += 1


class UnexpectedQueue(Queue):
    """An index holds the messages from the oldest up to its `newest`, and a search scans those that came later.

    A pattern's first long search only begins its index. Each later one adds what it passed, up to a small share of the
    queue. So none stalls to build an index, and all the scans before one is complete cost about as much as building it.
    """

    def __init__(self, most_nodes: int = EVERY_BIT) -> None:
        Queue.__init__(self)
        self.most_nodes = most_nodes
        """Bounds the memory of all indexes together, though one is always allowed."""
        self.scanned = 0

    def add(self, message: Entry) -> None:
        self._insert(message, self.newest, None)
        if self.node_count > self.most_nodes and len(self.indexes) > 1:
            self._drop_indexes()

    def put_back(self, message: Entry) -> None:
        """Makes a message the oldest. That is rare enough to pay for with fresh indexes."""
        self._drop_indexes()
        self._insert(message, None, self.oldest)

    def find(self, wanted: Entry) -> Entry | None:
        entry = self.oldest
        if entry is None or wanted.wants(entry.context, entry.peer, entry.tag):
            return entry
        index = self.indexes.get(self._pattern(wanted.peer < 0, wanted.mask)) if self.node_count else None
        if index is not None and index.newest is not None:
            first = node = index.buckets.get(index.key(wanted.context, wanted.peer, wanted.tag))
            while node is not None:
                if wanted.wants(node.entry.context, node.entry.peer, node.entry.tag):
                    return node.entry
                node = None if node.after is first else node.after
            entry = index.newest.newer
        passed = 0
        while entry is not None and not wanted.wants(entry.context, entry.peer, entry.tag):
            entry = entry.newer
            passed += 1
        if passed > SCANNED_DEPTH:
            self._extend(index, wanted, passed)
        return entry

    def _extend(self, index: Index | None, wanted: Entry, passed: int) -> None:
        """Once the indexes are used up, a further pattern scans until that has cost as much as starting anew."""
        share = min(passed, SCANNED_DEPTH + 1 + (0 if index is None else self.count // SCANS_PER_INDEXED))
        others = len(self.indexes) - (index is not None)
        if others and (others == MOST_UNEXPECTED_INDEXES or self.node_count + share > self.most_nodes):
            self.scanned += passed
            if self.scanned > SCANS_PER_INDEXED * self.node_count:
                self._drop_indexes()
            return
        if index is None:
            index = self.indexes[self._pattern(wanted.peer < 0, wanted.mask)] = Index(wanted.peer < 0, wanted.mask)
        for _ in range(share):
            entry = self.oldest if index.newest is None else index.newest.newer
            assert entry is not None
            index.add(entry)
            self.node_count += 1

    def _drop_indexes(self) -> None:
        self.scanned = 0
        if self.indexes:
            for entry in self.entries():
                self._unindex(entry)
