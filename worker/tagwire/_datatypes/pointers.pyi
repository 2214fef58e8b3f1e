from typing import Any, final

from tagwire._datatypes.regions import Region

@final
class Pointer:
    """A buffer as C gives it. Nothing in it is looked at until it is resolved, since MPI calls many insignificant."""

    address: int
    count: int
    def items(self, writable: bool, blocks: int) -> Region: ...
    def blocks(self, writable: bool, blocks: int) -> list[Region]:
        """Each has a count and a displacement, and with `datatypes` a datatype too."""

def pointer_to(address: int, count: int, datatype: int) -> Any:
    """A Pointer, or IN_PLACE. The datatype is given by its number."""

def bytes_from(address: int, nbytes: int) -> memoryview: ...
