"""A communicator's access to the engine, on which the operations and the collectives are built."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from operator import index
from typing import Any

from tagwire._checks import usage
from tagwire._engine import collective_tags
from tagwire._engine.operation import Operation, Scope
from tagwire._native import buffers, headers, sites, states
from tagwire._native.buffers import Buffer
from tagwire._progress import calls, spinning, waiting
from tagwire._progress.loop import ProgressLoop
from tagwire._progress.teams import Routine, Team

CODES = collective_tags.CODES
CODE_SHIFT = collective_tags.CODE_SHIFT
RECENT_COLLECTIVES = 8
NO_PARENT = -1


class Repeated(BaseException):
    """The collective that is beginning is the program's repetition of one that was interrupted."""


class Communicator(Team):
    """Ranks are the communicator's own, and the caller has checked them. The fields start at zero or None.

    Those of an inter-communicator count through both its groups, and its `scope` says where each group begins.
    """

    partitioned: Communicator | None
    outbox: Any
    """That of its buffered sends, if they do not go to the process's."""
    agreements: int
    collectives: int
    signature: int
    """Of the latest collective."""
    starting: Operation | None
    """The non-blocking call that is taking its first step."""
    starting_routine: Routine | None
    blocking: Routine | None
    """The blocking collective under way."""
    checked: Operation | None
    """What stands for that under `--check`."""
    spare_checked: Operation | None
    sent_number: int
    """That of its latest message, or 0 if that has yet to leave."""
    log: Any
    """Of its collectives, under `--check`."""
    # What interrupted calls have left to their repetitions.
    interrupted: Any
    interrupted_vote: tuple[str, Operation] | None

    def __init__(self, session: Any, context: int, members: Sequence[int], name: str, first_group: int = 0) -> None:
        self.session, self.context, self.name = session, context, name
        self.loop: ProgressLoop = session.loop
        self.running_tasks: set[Any] = session.schedules
        waiting.attach(session)
        self.interrupted_sends: dict[tuple[int, int], Operation] = {}
        self.recent = [0] * 8
        self.members = tuple(members)
        self.rank, self.size = self.members.index(self.loop.engine.rank), len(self.members)
        self.first_group = first_group
        self.scope = Scope(context, self.members, self.rank, first_group)
        self.finished: Operation = self.loop.engine.finished
        self.no_process = self.operation(states.RECEIVE, states.PROC_NULL, 0, False)
        """What every receive or probe from PROC_NULL finds."""
        self.no_process.tag, self.no_process.done = states.ANY_TAG, True
        self.shares_memory, self.shared_cores, self.boundaries = session.worlds.placement_of(self.members)
        session.comms[context] = self
        now = self.loop.begin_call()
        try:
            self.loop.engine.failures.open_scope(self.scope, now)
        finally:
            self.loop.end_call(now)

    def derive(self, members: Sequence[int], key: object, first_group: int = 0) -> Communicator:
        """A new communicator of these job ranks, this one among them, without communication.

        All members pass the same `key` (ints, strings, tuples), which no other derivation from this one with the same
        members has used: the tag from `begin_collective` serves.
        """
        return self._make(self.context, members, key, first_group)

    def unrelated(self, members: Sequence[int], key: object, first_group: int = 0) -> Communicator:
        """Like `derive`, for members that have no communicator in common. The `key` is unique in the whole job."""
        return self._make(NO_PARENT, members, key, first_group)

    def _make(self, parent: int, members: Sequence[int], key: object, first_group: int) -> Communicator:
        if type(key) is not int:  # A string's hash need not be the same on every rank.
            from hashlib import blake2b

            key = int.from_bytes(blake2b(repr(key).encode(), digest_size=7).digest(), "little")
        members = tuple(members)
        context = hash((parent, members, key, first_group)) & headers.EVERY_BIT
        context &= ~(headers.INTERNAL | headers.PARTITIONED)
        return Communicator(self.session, context, members, f"comm-{context >> 47:04x}", first_group)

    def for_partitions(self) -> Communicator:
        """The same ranks, for partitioned requests, which match nothing else. It is revoked along with this."""
        if self.partitioned is None:
            context, name = self.context | headers.PARTITIONED, f"{self.name}, partitioned"
            self.partitioned = Communicator(self.session, context, self.members, name, self.first_group)
        return self.partitioned

    def operation(self, kind: int, peer: int, tag: int, internal: bool) -> Operation:
        """`peer` is a world rank."""
        operation = Operation.__new__(Operation)
        operation.kind, operation.scope, operation.context = kind, self.scope, self.context | internal
        operation.peer, operation.tag, operation.mask = peer, max(tag, 0), headers.EVERY_BIT if tag >= 0 else 0
        return operation

    def wanted(self, kind: int, source: int, tag: int, mask: int, internal: bool) -> Operation:
        """A receive or probe, not yet posted."""
        receive = self.operation(kind, source if source < 0 else self.members[source], tag, internal)
        receive.mask &= mask
        receive.site = calls.site
        return receive

    def post_send(self, data: Buffer, dest: int, tag: int, mode: int, signature: int, label: int) -> Operation:
        """With a `signature`, it is a collective's message."""
        loop, context = self.loop, self.context | (signature != 0)
        calls.count_sent(data.nbytes)
        now = loop.begin_call()
        try:
            peer = loop.engine.peers.get(self.members[dest])
            peer.connection.prepare()
            if peer.connection.queued or not peer.account(context).covers(data.nbytes):
                loop.progress(None, now)  # Room or credit may have come.
            send = loop.engine.send(self.scope, peer, context, tag, signature, data, mode, now, label)
            self.sent_number = 0 if send.queued else peer.messages
            return send
        finally:
            loop.end_call(now)

    def post(self, receive: Operation, blocks: bool, may_spin: bool = True) -> None:
        """For a call that `blocks`, this also takes the first turn of its wait, which is often the last."""
        loop = self.loop
        now = loop.begin_call()
        try:
            loop.engine.receive(receive, now)
            if blocks and not receive.done:
                if may_spin:
                    spinning.linger(loop, receive, now)
                else:
                    loop.progress(receive, now)
        finally:
            loop.end_call(now)

    def send_part(self, data: Buffer, dest: int, tag: int, signature: int, label: int, is_object: bool) -> Operation:
        return self.post_send(data, dest, tag, states.PICKLED if is_object else states.STANDARD, signature, label)

    def receive_part(
        self, room: Buffer | None, source: int, tag: int, signature: int, label: int, is_awaited: bool
    ) -> Operation:
        receive = self.operation(states.RECEIVE, self.members[source], tag, True)
        receive.signature, receive.buffer, receive.allocates = signature, room, room is None
        receive.label, receive.site = label, calls.site
        self.post(receive, is_awaited, self.starting is None)
        return receive

    def note_odd_own_block(self, tag: int, expected: int, label: int) -> None:
        part = self.operation(states.RECEIVE, self.members[self.rank], tag, True)
        part.label, part.found_label = expected, label
        self.scope.odd_parts.setdefault(tag, {})[part.peer] = part

    def source_of(self, operation: Operation) -> int:
        """As a status gives it, which on an inter-communicator is a rank in the remote group."""
        if operation.peer < 0:
            return operation.peer
        rank = self.scope.ranks[operation.peer]
        return rank - self.scope.first_peer

    def refuse_if_revoked(self) -> None:
        """For a call that asks nothing of the engine."""
        if self.loop.engine.failures.any and self.is_revoked():
            refused = self.operation(states.TASK, -1, 0, False)
            refused.failure = states.REVOKED
            raise refused.error  # type: ignore[misc]

    def begin_collective(self, operation: str, root: int = -1, signature: int = 0) -> int:
        """Counts a collective and returns the tag for all of its internal messages.

        The tag holds its number, operation (a lower-case name such as "allreduce") and root, so calls that disagree
        never match, and diagnosis shows both. Raises Revoked or PeerFailed if it cannot succeed.
        """
        code = CODES.get(operation, 0)
        kind = code << CODE_SHIFT | root + 1
        if self.interrupted is not None:
            if self.interrupted.key == self.key_of(kind, signature):
                raise Repeated
            self.interrupted = None
        self.collectives, self.site = self.collectives + 1, calls.site
        tag = (self.collectives << headers.NUMBER_SHIFT | kind) & headers.EVERY_BIT
        self.recent[self.collectives % RECENT_COLLECTIVES], self.signature = tag, signature
        if self.starting is not None:
            self.starting.tag = tag
        lane = self.context | headers.INTERNAL
        if signature >= headers.SIZED and self.loop.engine.mismatches.differs(lane, tag, signature):
            now = self.loop.begin_call()
            try:
                self.loop.engine.mismatches.suspect(lane, tag)
            finally:
                self.loop.end_call(now)
        self.refuse_if_revoked()
        if self.scope.failed:
            refused = self.operation(states.TASK, -1, tag, True)
            refused.failure, refused.culprit = states.PEER_FAILED, self.members[self.scope.failed[0]]
            raise refused.error  # type: ignore[misc]
        if usage.is_on:
            self._check_collective(tag)
        return tag

    def _check_collective(self, tag: int) -> None:
        is_blocking = self.starting is None
        routine = self.blocking if is_blocking else self.starting_routine
        if routine is None:  # Making a communicator can need no messages.
            self.log = usage.began(self.scope, self.name, self.log, tag, 0, None, True, None, [], [])
            return
        task, read, written = self.checked if is_blocking else self.starting, routine.operands(), routine.results()
        self.log = usage.began(
            self.scope, self.name, self.log, tag, self.signature, task, is_blocking, routine.op, read, written
        )

    def tag_of_collective(self, number: int) -> int:
        """Of a recent one, or 0 if it has not begun."""
        return self.recent[number % RECENT_COLLECTIVES] if self.collectives >= number else 0

    def recent_collectives(self) -> list[int]:
        first = max(1, self.collectives - RECENT_COLLECTIVES + 1)
        return [self.tag_of_collective(number) for number in range(first, self.collectives + 1)]

    def key_of(self, tag: int, signature: int) -> tuple[Any, ...]:
        """What a blocking collective has in common with a repetition of it."""
        if self.blocking is None:
            return ()
        reduction = getattr(self.blocking.op, "name", None)  # The program's own functions may be made anew each time.
        sizes = [result.nbytes for result in self.blocking.results()]
        kind = tag & (1 << headers.NUMBER_SHIFT) - 1
        return self.blocking.call, reduction, kind, signature, sizes, self.blocking.identity()

    def is_interrupted(self, operation: str) -> bool:
        """Whether the last collective was of this kind, and was interrupted."""
        return self.interrupted is not None and collective_tags.decode(self.interrupted.key[2])[1] == operation

    def borrow(self, payload: Any) -> Any:
        if type(payload) is bytes or self.blocking is None:
            return payload
        if type(payload) is list:
            return [self.borrow(piece) for piece in payload]
        whole = buffers.buffer_of(payload, False)
        self.blocking.borrowed = self.blocking.borrowed or []
        self.blocking.borrowed.append(whole)
        return buffers.slice_of(whole, 0, whole.nbytes)

    def start(self, work: Routine | Generator[Sequence[Operation], None, Any]) -> Operation:
        """Does as much as it can now, and the rest in whichever thread makes progress."""
        operation = self.operation(states.TASK, -1, 0, True)
        routine, operation.site = waiting.routine_of(work), sites.here()
        outer, outer_routine, self.starting, self.starting_routine = (
            self.starting,
            self.starting_routine,
            operation,
            routine,
        )
        try:
            waiting.begin_task(operation, routine, self.running_tasks, True)
        finally:
            self.starting, self.starting_routine = outer, outer_routine
        return operation

    def unfinished_sends(self) -> list[Operation]:
        """Of the program's messages on it, but for the synchronous ones, which no exit of their receiver ends."""
        found = []
        now = self.loop.begin_call()
        try:
            for peer in self.loop.engine.peers.known:
                for send in self.loop.engine.sender.pending(peer):
                    if send.context & ~headers.PARTITIONED == self.context and not send.sync:
                        found.append(send)
        finally:
            self.loop.end_call(now)
        return found

    def must_outstay_peers(self) -> bool:
        """Whether this rank has unfinished sends, on any communicator, or windows that others may use."""
        return self.loop.must_outstay_peers()

    def failed(self) -> list[int]:
        """The members known to be dead, in the order in which that was learned."""
        return list(self.scope.failed)

    def acknowledge_failures(self, count: int) -> int:
        """Wildcard receives no longer raise for the first `count` of `failed()`. Returns how many are acknowledged."""
        self.scope.acknowledged = max(self.scope.acknowledged, min(count, len(self.scope.failed)))
        return self.scope.acknowledged

    def revoke(self) -> None:
        self.session.revoke(self.context)

    def is_revoked(self) -> bool:
        return self.loop.engine.failures.is_revoked(self.context)

    def agree(self, flag: int) -> Operation:
        """Its result is a `control.Decision`. Works on a revoked communicator."""
        flag = index(flag) + 0
        if flag >> 63 not in (0, -1):
            raise OverflowError(f"a flag is a signed 64-bit number, and {flag} is not")
        decision = self.operation(states.AGREEMENT, -1, 0, False)
        self.agreements += 1
        known = [self.members[rank] for rank in self.scope.failed[: self.scope.acknowledged]]
        self.session.vote(decision, self.agreements, self.members, flag, known)
        return decision
