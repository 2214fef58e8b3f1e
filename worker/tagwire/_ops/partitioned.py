"""Partitioned requests: one persistent message whose parts are sent as each becomes ready.

They travel on a communicator of their own. When a send is made, it announces how it is cut and which tags its parts
have; a receive takes one announcement when it is made. So the two sides pair up in the order in which they were made,
as MPI asks, and may cut the message differently. Each of the sender's parts is then an ordinary message.
"""

from collections.abc import Generator, Sequence
from itertools import count
from struct import Struct
from typing import Any

from tagwire import _constants as c
from tagwire._engine.operation import Operation
from tagwire._engine.partition_tags import MOST_PARTITIONS, TAGS_EACH
from tagwire._native import buffers, handles, headers, states
from tagwire._native.buffers import Exported
from tagwire._native.handles import StatusFields
from tagwire._ops import receives, sends
from tagwire._ops.requests import RequestState
from tagwire._progress import waiting
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Truncated

_ANNOUNCEMENT = Struct("<qqq")
_first_tags = count(TAGS_EACH, TAGS_EACH)


class Partitioned(RequestState):
    first_tag: int
    part_bytes: int
    """The size of one of the sender's parts."""
    parts: list[Exported] | None
    transfers: list[Operation] | None
    """Those of this round."""

    def __init__(self, comm: Communicator, owner: Any, data: Exported, partitions: int, peer: int, tag: int) -> None:
        self.comm, self.owner, self.is_persistent = comm.for_partitions(), owner, True
        self.data, self.partitions, self.peer, self.tag = data, partitions, peer, tag

    def cancel(self) -> None:
        raise self.owner.error(c.ERR_REQUEST, "a partitioned request cannot be cancelled once it has been started")

    def check(self, partition: int) -> None:
        if not 0 <= partition < self.partitions:
            raise self.owner.error(c.ERR_ARG, f"a request of {self.partitions} partitions has no number {partition}")


class PartitionedSend(Partitioned):
    is_ready: bytearray

    def __init__(self, comm: Communicator, owner: Any, data: Exported, partitions: int, dest: int, tag: int) -> None:
        Partitioned.__init__(self, comm, owner, data, partitions, dest, tag)
        self.first_tag, self.part_bytes = next(_first_tags), data.nbytes // partitions
        self.ready_tag = self.first_tag + MOST_PARTITIONS
        announcement = _ANNOUNCEMENT.pack(self.first_tag, partitions, self.part_bytes)
        sends.post(self.comm, buffers.buffer_of(announcement, False), dest, tag, states.STANDARD)

    def start(self) -> None:
        """The last `ready` sends this rank a message. So a revoke ends the wait for it, and diagnosis sees it."""
        self.comm.refuse_if_revoked()
        self.is_ready, self.transfers = bytearray(self.partitions), []
        all_ready = receives.post(self.comm, None, self.comm.rank, self.ready_tag, headers.EVERY_BIT, False)
        self.operation = self.comm.start(self.schedule(all_ready, self.transfers))

    def schedule(self, all_ready: Operation, transfers: list[Operation]) -> Generator[Sequence[Operation], None, None]:
        yield [all_ready]
        yield transfers

    def ready(self, partition: int) -> None:
        self.check(partition)
        if self.comm.is_revoked():
            raise self.owner.error(c.ERR_REVOKED, "the communicator has been revoked")
        if self.operation is None or self.transfers is None:
            raise self.owner.error(c.ERR_REQUEST, "this partitioned request is not active: call Start first")
        if self.is_ready[partition]:
            raise self.owner.error(c.ERR_ARG, f"partition {partition} has been marked ready already")
        part = self.data.window(partition * self.part_bytes, self.part_bytes)
        self.is_ready[partition] = True
        self.transfers.append(sends.post(self.comm, part, self.peer, self.first_tag + partition, states.STANDARD))
        if len(self.transfers) == self.partitions:
            sends.post(self.comm, buffers.buffer_of(b"", False), self.comm.rank, self.ready_tag, states.STANDARD)


class PartitionedReceive(Partitioned):
    def __init__(self, comm: Communicator, owner: Any, room: Exported, partitions: int, source: int, tag: int) -> None:
        Partitioned.__init__(self, comm, owner, room, partitions, source, tag)
        self.announcement = receives.post(self.comm, None, source, tag, headers.EVERY_BIT, False)

    def start(self) -> None:
        self.transfers = None
        self.operation = self.comm.finished if self.peer == states.PROC_NULL else self.comm.start(self.schedule())

    def schedule(self) -> Generator[Sequence[Operation], None, None]:
        yield [self.announcement]
        self.transfers = self.post_parts()
        try:
            yield self.transfers
        except Truncated:
            sent, room = len(self.transfers) * self.part_bytes, self.data.nbytes
            source = self.comm.scope.name_of(self.announcement.peer)
            problem = f"a partitioned message of {sent} bytes from {source} does not fit the {room}-byte buffer"
            raise Truncated(f"{self.comm.scope.own_name()}: {problem}", sent, room) from None

    def post_parts(self) -> list[Operation]:
        if self.parts is None:
            assert self.announcement.buffer is not None
            self.first_tag, parts, self.part_bytes = _ANNOUNCEMENT.unpack(self.announcement.buffer)
            self.parts = []
            for index in range(parts):
                start = min(index * self.part_bytes, self.data.nbytes)
                self.parts.append(self.data.window(start, min(self.part_bytes, self.data.nbytes - start)))
        return [
            receives.post(self.comm, self.parts[index], self.peer, self.first_tag + index, headers.EVERY_BIT, False)
            for index in range(len(self.parts))
        ]

    def has_arrived(self, partition: int) -> bool:
        self.check(partition)
        if self.operation is not None and not self.operation.done:
            waiting.poll(self.operation, None, False)
        if self.operation is None or self.has_parts_of(partition):
            return True
        if self.operation.failure:
            raise self.owner.translate(self.operation.error)
        return self.operation.done

    def has_parts_of(self, partition: int) -> bool:
        if self.transfers is None or not self.part_bytes:
            return False
        each = self.data.nbytes // self.partitions
        end = min(((partition + 1) * each + self.part_bytes - 1) // self.part_bytes, len(self.transfers))
        for index in range(partition * each // self.part_bytes, end):
            transfer = self.transfers[index]
            if not transfer.done or transfer.failure:
                return False
        return True

    def describe(self, status: StatusFields | None) -> None:
        if status is not None:
            source, tag = self.peer - self.comm.scope.first_peer, self.tag
            if self.peer == states.PROC_NULL:
                source, tag = states.PROC_NULL, states.ANY_TAG
            handles.fill(status, source, tag, len(self.parts or []) * self.part_bytes, False)
