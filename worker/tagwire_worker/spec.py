"""What a job is to run, and how."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tagwire.runtime.control import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET, MIN_RECEIVE_BUDGET

MAX_RANKS = 65535


class Program(Struct, frozen=True, omit_defaults=True):
    """A command line and how many consecutive ranks run it: `PROG.py ARG...`, `-m MODULE ARG...` or a command."""

    argv: Annotated[list[str], Meta(min_length=1)]
    ranks: Annotated[int, Meta(ge=1, le=MAX_RANKS)]
    env: dict[str, str] = {}
    cwd: str | None = None
    """Relative to the job's folder: its unpacked bundle, or else the worker's own working directory."""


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
