"""What a job is to run, and how."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tagwire.runtime.control import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET, MIN_RECEIVE_BUDGET

MAX_RANKS = 65535
DEFAULT_GRACE_SECONDS = 30.0
TERMINAL_VARIABLES = ("TERM", "COLORTERM", "NO_COLOR")


class Program(Struct, frozen=True, omit_defaults=True):
    """A command line and how many consecutive ranks run it: `PROG.py ARG...`, `-m MODULE ARG...` or a command."""

    argv: Annotated[list[str], Meta(min_length=1)]
    ranks: Annotated[int, Meta(ge=1, le=MAX_RANKS)]
    env: dict[str, str] = {}
    cwd: str | None = None
    """Relative to the job's folder: its unpacked bundle, or else the worker's own working directory."""
    inherit: list[str] | None = None
    """The only variables that it gets from the launcher's environment. By default it gets all."""


class Terminal(Struct, frozen=True):
    """Which of a launcher's streams are a terminal, and that terminal's size."""

    stdout: bool = False
    stderr: bool = False
    rows: Annotated[int, Meta(ge=0, le=65535)] = 0
    columns: Annotated[int, Meta(ge=0, le=65535)] = 0


class JobOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    transport: Literal["auto", "zmq"] = "auto"
    eager_limit: Annotated[int, Meta(ge=0)] = DEFAULT_EAGER_LIMIT
    receive_budget: Annotated[int, Meta(ge=MIN_RECEIVE_BUDGET)] = DEFAULT_RECEIVE_BUDGET
    timeout: Annotated[float, Meta(gt=0)] | None = None
    env: dict[str, str] = {}
    """Values may be secrets: show only the names."""
    tag_output: bool = False
    on_failure: Literal["abort", "continue"] = "abort"
    on_deadlock: Literal["abort", "wait"] = "abort"
    trace: bool = False
    grace: Annotated[float, Meta(ge=0, le=1e9)] = DEFAULT_GRACE_SECONDS
    cpus_per_rank: Annotated[int, Meta(ge=1, le=MAX_RANKS)] | None = None
    bind_to: Literal["none", "core"] = "none"
    stdin: Annotated[int, Meta(ge=0)] | None = 0
    """The rank that reads the launcher's standard input, or else `stdin_file`."""
    stdin_file: str | None = None
    """Relative to the job's folder."""
    terminal: Terminal = Terminal()
    """The submitter's. A launcher that runs the ranks itself goes by its own."""

    @property
    def slots_per_rank(self) -> int:
        return self.cpus_per_rank or 1


class Bundle(Struct, frozen=True):
    """A tar archive, compressed or not, of regular files and folders under relative paths."""

    sha256: str
    nbytes: Annotated[int, Meta(ge=0)]


class JobSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    programs: Annotated[list[Program], Meta(min_length=1)]
    name: str = ""
    options: JobOptions = JobOptions()
    bundle: Bundle | None = None

    @property
    def size(self) -> int:
        return sum(program.ranks for program in self.programs)

    def program_number(self, rank: int) -> int:
        """The index in `programs` of the one that `rank` runs."""
        end = 0
        for number, program in enumerate(self.programs):
            end += program.ranks
            if rank < end:
                return number
        raise IndexError(f"a job of {end} ranks has no rank {rank}")
