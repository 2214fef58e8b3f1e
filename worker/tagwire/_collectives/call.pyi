from collections.abc import Iterable, Sequence
from typing import Any, final

from tagwire._collectives.trees import Node
from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator

@final
class Call:
    """One collective call on one rank: its messages match no others."""

    comm: Communicator
    rank: int
    size: int
    root: int
    tag: int
    boundaries: tuple[int, ...]
    """As the communicator's. Empty for a part of a call."""
    shared_cores: int
    """As the communicator's."""
    def __init__(
        self, comm: Communicator, operation: str, root: int | None = None, sizes: int | Sequence[int] | None = None
    ) -> None:
        """`sizes` is what all ranks must give alike, in bytes: one size or several. It is empty if there is none, and
        None for objects. Besides that, each message must fill the buffer that it is received into.
        """

    def among(self, ranks: Iterable[int], root: int = 0) -> Call:
        """A part of this call, in which `ranks` are numbered from 0. So is `root`."""

    def send(self, data: Any, dest: int, is_object: bool = False) -> Operation: ...
    def receive(self, into: Any | None, source: int) -> Operation:
        """May wait a moment for the message, so a step makes its sends first."""

    def keep(self, data: memoryview, block: memoryview) -> None:
        """Copies a block that needs no message, and fails as a message would."""

    def tree_position(self) -> Node:
        """This rank's, in the tree."""

    def others(self) -> list[int]:
        """Every other rank, starting with the next, so that ranks do not all turn to the same one."""

    def is_small_group(self) -> bool:
        """Whether a message from each rank to each other costs little. All ranks give the same answer."""

def checked_root(comm: Communicator, root: int) -> int: ...
