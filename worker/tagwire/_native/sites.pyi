"""Numbers the *sites*: the places in the program that call MPI. Site 0 is any that has no number of its own."""

from tagwire_common.protocol.views import Frame

own_files: tuple[str, ...]
"""How the names of tagwire's files begin."""

def here() -> int:
    """The calling thread's site: its innermost frame in the program, or failing that in a library.

    It takes a few nanoseconds, and runs none of the program's code.
    """

def count() -> int:
    """The highest number so far."""

def frame_of(site: int) -> Frame | None:
    """Without its source."""

def call_at(site: int) -> str:
    """The name of the latest call there, if the job records calls."""

def figures_of(site: int) -> dict[str, int]: ...
def count_received(site: int, nbytes: int) -> None: ...
