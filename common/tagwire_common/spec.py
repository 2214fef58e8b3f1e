"""What a job is to run, and how."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, get_args

from msgspec import Meta, Struct, defstruct, field, structs

from tagwire_common import job_options
from tagwire_common.limits import MAX_RANKS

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


def _option_fields() -> Iterator[tuple[str, Any, Any]]:
    """The ranges only describe. `check_options` enforces them, in words that say what is allowed."""
    for name, option in job_options.FIELDS.items():
        kind = get_args(job_options.JobOptions.__annotations__[name])[0]
        described = Meta(description=option.help, extra_json_schema=dict(option.type.schema))
        yield name, Annotated[kind, described], option.default


if TYPE_CHECKING:
    from tagwire_common.job_options import JobOptions as JobOptions
else:
    JobOptions = defstruct(
        "JobOptions",
        _option_fields(),
        module=__name__,
        namespace={"__doc__": job_options.JobOptions.__doc__},
        frozen=True,
        kw_only=True,
    )


class RunOptions(JobOptions, frozen=True, kw_only=True, omit_defaults=True):
    """A job's options as its workers get them, with the parts that are never shown to clients."""

    env: dict[str, str] = field(default_factory=dict)
    """Values may be secrets: show only the names."""
    tag_output: bool = False
    stdin_file: str | None = None
    """What the rank `stdin` reads in place of the launcher's standard input. It is relative to the job's folder."""
    terminal: Terminal = Terminal()
    """The submitter's. A launcher that runs the ranks itself goes by its own."""

    def __post_init__(self) -> None:
        job_options.check_options(structs.asdict(self))

    @property
    def public(self) -> JobOptions:
        return JobOptions(**{name: getattr(self, name) for name in job_options.FIELDS})

    @property
    def variables(self) -> list[str]:
        """The names in `env`, but for those that only describe the submitter's terminal."""
        return [name for name in self.env if name not in TERMINAL_VARIABLES or self.terminal == Terminal()]

    @property
    def slots_per_rank(self) -> int:
        return self.cpus_per_rank or 1


class BundleRef(Struct, frozen=True, omit_defaults=True):
    """Names a tar archive, compressed or not, of regular files and folders under relative paths."""

    sha256: str
    nbytes: Annotated[int, Meta(ge=0)]
    path: list[str] = []
    """Its folders that Python is to import from."""


class RunSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A job as its workers get it. The broker makes one from a client's `JobSpec`."""

    programs: Annotated[list[Program], Meta(min_length=1)]
    name: str = ""
    options: RunOptions = RunOptions()
    bundle: BundleRef | None = None
    owner: str = ""
    python: str | None = None
    requirements: str | None = None
    """Relative to the job's folder."""
    rerun_of: str | None = None
    resumed: bool = False
    """The store holds results for it to start from."""
    resumed_without: list[str] = []
    """Sentences on the earlier results that the store did not have."""

    @property
    def size(self) -> int:
        return sum(program.ranks for program in self.programs)


def program_number(programs: list[Program], rank: int) -> int:
    """The index of the one that a rank of their world runs."""
    end = 0
    for number, program in enumerate(programs):
        end += program.ranks
        if rank < end:
            return number
    raise IndexError(f"a world of {end} ranks has no rank {rank}")
