from collections.abc import Generator, Sequence
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._native.buffers import Buffer
from tagwire_common.protocol.control import Decision

class Repeated(BaseException): ...

class Communicator:
    """One communicator's access to the engine. Ranks are the communicator's own; -1 is ANY_SOURCE and ANY_TAG.

    `data` and `into` are anything with the buffer protocol, in C order (strided ones are packed), or a list of such.
    A bad rank, tag or buffer raises ValueError or TypeError at the call.
    """

    rank: int
    size: int
    context: int
    members: tuple[int, ...]
    boundaries: tuple[int, ...]
    """Between the workers that the members are on. See `placement.node_boundaries`."""
    shared_cores: int
    """The worker's cores, if the members share memory and take turns on them. Otherwise 0."""
    name: str
    def __init__(self, session: object, context: int, members: Sequence[int], name: str) -> None: ...
    def recent_collectives(self) -> list[int]: ...
    def derive(self, members: Sequence[int], key: object) -> Communicator:
        """A new communicator of these world ranks, this one among them, without communication.

        All members pass the same `key` (ints, strings, tuples), which no other derivation from this one with the
        same members has used: the tag from `begin_collective` serves.
        """
    def begin_collective(self, operation: str, root: int = -1, signature: int = 0) -> int:
        """Counts a collective and returns the tag for all of its internal messages.

        The tag holds its number, operation (a lower-case name such as "allreduce") and root, so calls that disagree
        never match, and diagnosis shows both. Raises Revoked or PeerFailed if it cannot succeed.
        """
    def is_interrupted(self, operation: str) -> bool:
        """Whether the last collective was of this kind, and was interrupted."""
    def borrow(self, data: Any, is_result: bool = False) -> Any:
        """Gives a blocking collective a payload of the program's, in a form that can be relocated.

        It comes before the collective begins, and the schedule must reach the program's memory in no other way.
        """
    def isend(
        self, data: Any, dest: int, tag: int, sync: bool = False, is_object: bool = False, signature: int = 0
    ) -> Operation:
        """With a `signature`, it is a collective's message. A send that repeats an interrupted one gives that."""
    def send(self, data: Any, dest: int, tag: int, sync: bool, is_object: bool, call: str) -> None:
        """Blocks. If it is interrupted, the message goes on from a copy."""
    def irecv(self, into: Any | None, source: int, tag: int, mask: int | None = None, signature: int = 0) -> Operation:
        """With `into` None, the engine allocates `Operation.buffer`."""
    def start_receive(self, into: Any | None, source: int, tag: int, mask: int | None = None) -> Operation:
        """An `irecv` that is a whole call. If a signal comes while it copies a message, it puts that back."""
    def probe(self, source: int, tag: int, mask: int | None = None, claim: bool = False) -> Operation:
        """Done once a fitting message is here. Wait for it with `complete`."""
    def iprobe(self, source: int, tag: int, mask: int | None = None, claim: bool = False) -> Operation | None:
        """Makes progress, and yields the core when polled in vain."""
    def irecv_claimed(self, probe: Operation, into: Any | None) -> Operation: ...
    def source_of(self, operation: Operation) -> int: ...
    def complete(
        self,
        operation: Operation,
        call: str,
        timeout: float | None = None,
        target: Buffer | None = None,
        after: Operation | None = None,
    ) -> None:
        """Waits on behalf of a blocking call, and raises the operation's error.

        If the timeout passes or a signal handler raises, a receive or probe is withdrawn and no message is lost.
        `call` is the name that diagnosis and traces show, such as "Recv". `target` is the buffer that a receive was
        given, and `after` a send that must succeed first.
        """
    def put_back(self, operation: Operation, data: Buffer | None = None) -> None:
        """Undoes a probe or a receive that has succeeded."""
    def start(self, schedule: Generator[Sequence[Operation], None, Any]) -> Operation:
        """Runs a schedule up to its first yield now, and the rest in whichever thread makes progress.

        A schedule yields operations, and is resumed once all are done. The first error among them is thrown into it.
        """
    def has_unfinished_sends(self) -> bool:
        """On any communicator of this rank."""
    def failed(self) -> list[int]:
        """The members known to be dead, in the order in which that was learned."""
    def acknowledge_failures(self, count: int) -> int:
        """Wildcard receives no longer raise for the first `count` of `failed()`. Returns how many are acknowledged."""
    def revoke(self) -> None: ...
    def is_revoked(self) -> bool: ...
    def agree(self, flag: int) -> Operation:
        """Its result is a `control.Decision`. Works on a revoked communicator. `flag` is a signed 64-bit number."""
    def decide(self, flag: int, call: str) -> Decision:
        """Agrees, and waits. A call that repeats an interrupted one does not vote again."""
