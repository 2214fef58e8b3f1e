def load(path: str) -> None:
    """Loads our libmpi.so.12, after which it is the one that any library gets which asks for that name."""

def new_objects() -> list[str]:
    """The shared objects that have been loaded since the last call."""

def mpi_of(path: str) -> str | None:
    """The file of the MPI library that a loaded object is, or depends on. Stand-ins for serial builds do not count."""

def function_in(path: str, name: bytes) -> int:
    """Its address in a loaded object or in one that this depends on, or 0."""

def use_dispatcher(address: int) -> None: ...
def exit_handlers() -> list[tuple[int, str]]:
    """What has been given to `Py_AtExit`, the latest first: each function's place in Python's list, and its file."""

def run_exit_handler(place: int) -> None:
    """Runs it now, and not again."""
