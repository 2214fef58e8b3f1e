"""Every job option, declared once.

From these declarations come the flags and help of `run`, `submit` and `join`, the checks on every way in, the client's
`JobOptions`, the HTTP API's schema, the dashboard's form and the table in docs/job-options.md. To add an option, add a
field with a default to `JobOptions`, and run `make docs`.

This module must not import msgspec. `tagwire run` parses its flags before it starts the fork server, and that import
first would add about 25 ms to a job of 190 ms. So `JobOptions` here only lists the fields, and `spec` makes the
struct of the same name from it. Type checkers and editors take the two for one class.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tagwire_common import option_types as types
from tagwire_common.limits import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET, MAX_RANKS, MAX_SLOTS

if TYPE_CHECKING:
    from msgspec import Struct
else:

    class Struct:
        def __init_subclass__(cls, **_: object) -> None: ...


class Option:
    """`label` puts it on the dashboard's form. `unset` says what a default of None stands for."""

    name: str
    default: Any

    def __init__(
        self, type: types.ValueType, help: str, *, label: str = "", unset: str = "", short: str | None = None
    ) -> None:
        self.type = type
        self.help = help
        self.label = label
        self.unset = unset
        self._short = short

    @property
    def flags(self) -> list[str]:
        return [*filter(None, [self._short]), "--" + self.name.replace("_", "-")]

    @property
    def keeps_value_back(self) -> bool:
        """Whether the flag's value is for the command, as `--trace FILE`'s is, and the job only learns of the flag."""
        return bool(self.type.metavar) and isinstance(self.default, bool)

    @property
    def default_text(self) -> str:
        """Empty if there is nothing to say, as for a switch."""
        return self.unset if self.default is None or self.default is False else self.type.show(self.default)


class JobOptions(Struct, frozen=True, kw_only=True):
    """How a job runs. Sizes are in bytes, and times in seconds."""

    transport: Annotated[
        Literal["auto", "zmq"],
        Option(
            types.Choice({"auto": "Automatic", "zmq": "ZeroMQ only"}),
            "With auto, ranks on one worker talk through shared memory. With zmq, all ranks talk over TCP.",
            label="Transport",
        ),
    ] = "auto"
    eager_limit: Annotated[
        int,
        Option(
            types.Size(),
            "A message of this size or more waits for its receive. 0 exposes programs that rely on buffering.",
            label="Eager limit",
        ),
    ] = DEFAULT_EAGER_LIMIT
    receive_budget: Annotated[
        int,
        Option(
            types.Size(least=1 << 20),
            "Each rank's memory for messages that it has not received yet, at least 1MiB.",
            label="Receive budget",
        ),
    ] = DEFAULT_RECEIVE_BUDGET
    timeout: Annotated[
        float | None,
        Option(
            types.PositiveDuration(),
            "End the job this long after its start, with status 124, and show what each rank was doing.",
            label="Time limit",
            unset="none",
        ),
    ] = None
    grace: Annotated[
        float,
        Option(
            types.Duration(),
            "The time for ranks that handle SIGTERM, when the job is stopped from outside.",
            label="Grace",
        ),
    ] = 30.0
    cpus_per_rank: Annotated[
        int | None,
        Option(
            types.WholeNumber(1, MAX_SLOTS),
            "The slots that each rank takes, and its number of threads.",
            label="CPUs per rank",
            unset="automatic",
        ),
    ] = None
    universe_size: Annotated[
        int | None,
        Option(
            types.WholeNumber(1, MAX_RANKS),
            "How many ranks the program is told to expect with those that it spawns. It sets the size of a pool.",
            unset="as many as there is room for",
            short="-usize",
        ),
    ] = None
    bind_to: Annotated[
        Literal["none", "core"],
        Option(
            types.Choice({"none": "Any cores", "core": "Cores of its own"}),
            "With core, each rank is kept on cores of its own.",
            label="Each rank runs on",
        ),
    ] = "none"
    on_failure: Annotated[
        Literal["abort", "continue"],
        Option(
            types.Choice({"abort": "End the job", "continue": "Carry on"}),
            "When a rank fails, end the job or let the other ranks carry on.",
            label="When a rank fails",
        ),
    ] = "abort"
    on_deadlock: Annotated[
        Literal["abort", "wait"],
        Option(
            types.Choice({"abort": "End the job", "wait": "Leave it to look at"}),
            "End a deadlocked job with status 123 once no other rank is running, or leave it to look at.",
            label="On deadlock",
        ),
    ] = "abort"
    warn_after: Annotated[
        float,
        Option(
            types.Duration(),
            "Explain a hang that cannot be proven once it has lasted this long. 0 never does.",
            label="Hang warning",
        ),
    ] = 10.0
    check: Annotated[
        bool,
        Option(
            types.Switch(),
            "Look for misuse of MPI. Any finding makes the status 122, unless the job has failed anyway.",
            label="Check for mistakes",
        ),
    ] = False
    profile: Annotated[
        bool, Option(types.Switch(), "At the end, say where the time went, by rank and by line.", label="Profile")
    ] = False
    stdin: Annotated[
        int | None,
        Option(types.RankOrNone(), "The rank that reads standard input. Without this flag, submit sends no input."),
    ] = 0
    trace: Annotated[bool, Option(types.Text("FILE"), "Record a timeline of calls, which Perfetto opens.")] = False


class _CommandOptions:
    """Flags that the client and the HTTP API do not have as options. The command that is given one acts on it."""

    env: Annotated[
        dict[str, str] | None,
        Option(types.Variables(), "Set a variable in the ranks, or pass on your own. It may be repeated.", short="-x"),
    ] = None
    tag_output: Annotated[bool, Option(types.Switch(), "Start each line of output with its rank, as in [2].")] = False
    output_dir: Annotated[
        str | None, Option(types.Text("FOLDER"), "Also keep rank R's output there, in rank-R.stdout and rank-R.stderr.")
    ] = None


def _options_of(declaration: type) -> dict[str, Option]:
    options: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in declaration.__annotations__.items()}
    for name, option in options.items():
        option.name, option.default = name, getattr(declaration, name)
    return options


FIELDS: Mapping[str, Option] = _options_of(JobOptions)
"""The options that are part of a job's record."""
OPTIONS: Mapping[str, Option] = {**FIELDS, **_options_of(_CommandOptions)}


class InvalidOption(ValueError):
    def __init__(self, option: Option, problem: str) -> None:
        super().__init__(f"{option.name} {problem}")
        self.for_command_line = f"{option.flags[-1]} {problem}"


def check_options(values: Mapping[str, object], ranks: int | None = None) -> None:
    """Raises `InvalidOption`. Stored jobs go through this too, so a range may be widened but never narrowed."""
    for name, option in FIELDS.items():
        try:
            if values.get(name) is not None:
                option.type.check(values[name], ranks)
        except ValueError as error:
            raise InvalidOption(option, str(error)) from None
