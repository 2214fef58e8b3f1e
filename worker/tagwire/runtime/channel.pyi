from collections.abc import Generator, Sequence
from typing import Any

from tagwire.core.operation import Operation

class Channel:
    """One communicator's access to the engine. Ranks are the communicator's own; -1 is ANY_SOURCE and ANY_TAG.

    `data` and `into` are anything with the buffer protocol, in C order (strided ones are packed), or a list of such.
    A bad rank, tag or buffer raises ValueError or TypeError at the call.
    """

    rank: int
    size: int
    context: int
    members: tuple[int, ...]
    edges: tuple[int, ...]
    """Between the workers that the members are on. See `placement.edges_of`."""
    shared_cores: int
    """The worker's cores, if the members share memory and take turns on them. Otherwise 0."""
    name: str
    def __init__(self, session: object, context: int, members: Sequence[int], name: str) -> None: ...
    def recent_collectives(self) -> list[int]: ...
    def derive(self, members: Sequence[int], key: object) -> Channel:
        """A new communicator of these world ranks, this one among them, without communication.

        All members pass the same `key` (ints, strings, tuples), which no other derivation from this channel with the
        same members has used: the tag from `begin_collective` serves.
        """
    def begin_collective(self, operation: str, root: int = -1) -> int:
        """Counts a collective and returns the tag for all of its internal messages.

        The tag holds its number, operation (a lower-case name such as "allreduce") and root, so calls that disagree
        never match, and diagnosis shows both. Raises Revoked or PeerFailed if it cannot succeed.
        """
    def isend(
        self, data: Any, dest: int, tag: int, sync: bool = False, internal: bool = False, is_object: bool = False
    ) -> Operation: ...
    def irecv(
        self, into: Any | None, source: int, tag: int, mask: int | None = None, internal: bool = False
    ) -> Operation:
        """With `into` None, the engine allocates `Operation.buffer`."""
    def probe(self, source: int, tag: int, mask: int | None = None, claim: bool = False) -> Operation:
        """Done once a fitting message is here. Wait for it with `complete`."""
    def iprobe(self, source: int, tag: int, mask: int | None = None, claim: bool = False) -> Operation | None:
        """Makes progress, and yields the core when polled in vain."""
    def irecv_claimed(self, probe: Operation, into: Any | None) -> Operation: ...
    def source_of(self, operation: Operation) -> int: ...
    def complete(self, operation: Operation, call: str, timeout: float | None = None) -> None:
        """Waits on behalf of a blocking call, and raises the operation's error.

        If the timeout passes or a signal handler raises, a receive or probe is withdrawn and no message is lost.
        `call` is the name that diagnosis and traces show, such as "Recv".
        """
    def complete_exchange(self, send: Operation, receive: Operation, call: str) -> None:
        """Completes both. If the send fails or is interrupted, the receive is withdrawn."""
    def run(self, schedule: Generator[Sequence[Operation], None, Any], call: str) -> Any:
        """Runs a schedule to its end and returns its value.

        A schedule yields operations, and is resumed once all are done. The first error among them is thrown into it.
        """
    def start(self, schedule: Generator[Sequence[Operation], None, Any]) -> Operation:
        """Runs a schedule up to its first yield now, and the rest in whichever thread makes progress."""
    def has_unfinished_sends(self) -> bool:
        """On any channel of this rank."""
    def failed(self) -> list[int]:
        """The members known to be dead, in the order in which that was learned."""
    def acknowledge_failures(self, count: int) -> int:
        """Wildcard receives no longer raise for the first `count` of `failed()`. Returns how many are acknowledged."""
    def revoke(self) -> None: ...
    def is_revoked(self) -> bool: ...
    def agree(self, flag: int) -> Operation:
        """Its result is a `control.Decision`. Works on a revoked communicator. `flag` is a signed 64-bit number."""
