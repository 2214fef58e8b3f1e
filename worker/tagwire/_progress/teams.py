"""All that a collective needs of a communicator, and all that the progress loop needs of a collective.

Neither has a lock or a clock, so the simulator and the unit tests run collectives on teams of their own.
"""

from typing import Any

from tagwire._engine.operation import Operation
from tagwire._native.buffers import Buffer


class Team:
    """The ranks that make collective calls together. The fields start at zero or None."""

    rank: int
    size: int
    first_group: int
    """An inter-communicator's team has both its groups, and this is the size of the first. Otherwise 0."""
    boundaries: tuple[int, ...]
    """Where each run of ranks on one worker begins, and then the size. Empty if two levels would be of no use."""
    shares_memory: bool
    shared_cores: int
    """The worker's cores, if the members share memory and take turns on them. Otherwise 0."""
    site: int
    """Of its latest collective, if the job records calls."""
    schedules: list[list[Any]] | None
    """Those planned so far, which teams of one shape have in common."""
    tree: tuple[int, Any] | None
    """The root of its latest collective of objects, and this rank's position in that tree."""

    def begin_collective(self, operation: str, root: int = -1, signature: int = 0) -> int:
        """Counts a collective and returns the tag for all of its messages."""
        raise NotImplementedError

    def send_part(self, data: Buffer, dest: int, tag: int, signature: int, label: int, is_object: bool) -> Operation:
        raise NotImplementedError

    def receive_part(
        self, room: Buffer | None, source: int, tag: int, signature: int, label: int, is_awaited: bool
    ) -> Operation:
        """The message must fill the `room`. Without one, the engine allocates it.

        If the collective can do nothing more without it, it `is_awaited`, and this may take the first turn of the wait.
        """
        raise NotImplementedError

    def note_odd_own_block(self, tag: int, expected: int, label: int) -> None:
        """The block that this rank sends itself contradicts the type signature of its result."""

    def borrow(self, payload: Any) -> Any:
        """Gives a blocking collective of objects a payload of the program's, in a form that can be relocated.

        It comes before the collective begins, which must reach the program's memory in no other way.
        """
        return payload


class Routine:
    """Work that pauses for operations. A blocking call runs one itself, and any other goes on as progress is made."""

    operations: list[Operation]
    """What it waits for."""
    value: Any
    # Of a blocking call: its name, its reduction, and the payloads that it has borrowed.
    call: str | None
    op: object
    borrowed: list[Buffer] | None

    def advance(self) -> bool:
        """Goes on, at first or once all its `operations` are done. True if it has ended, and has its `value`."""
        raise NotImplementedError

    def first_error(self) -> BaseException | None:
        for operation in self.operations:
            if operation.failure:
                return operation.error
        return None

    def operands(self) -> list[Buffer]:
        """The program's memory that it reads."""
        return self.borrowed or []

    def results(self) -> list[Buffer]:
        """The program's memory that it fills."""
        return []

    def identity(self) -> object:
        """What a repetition must have in common with it, besides its name, root and sizes."""
        return None

    def retire(self) -> int:
        """It has succeeded, and whoever ran it has its value."""
        return 0
