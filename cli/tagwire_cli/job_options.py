"""The command line of `run`, `submit` and `join`. It uses argparse, because importing typer would slow every start."""

import argparse
import math
import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NoReturn, TypeVar

from tagwire_worker.statuses import BAD_USAGE

if TYPE_CHECKING:
    from tagwire_worker.rank_files import RankFiles
    from tagwire_worker.spec import JobOptions

PROGRAM_USAGE = "(PROG.py | -m MODULE | COMMAND) [ARG...]"

T = TypeVar("T")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_SECONDS = 1e9
_MOST_CPUS = 65535


def parse_size(text: str) -> int:
    """Bytes, from a number with an optional binary unit: 4096, 64K, 1.5MiB."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", text.strip(), re.IGNORECASE)
    if match is None:
        raise ValueError(f"{text!r} is not a size; write one as 4096, 64K or 256MiB")
    size = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))
    if size >= 1 << 62:
        raise ValueError(f"{text} is too large")
    return size


def parse_env(settings: Iterable[str] | None) -> dict[str, str]:
    """`NAME=VALUE` sets a variable, and a bare `NAME` passes on the caller's."""
    env = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not name:
            raise ValueError(f"-x {setting}: the variable has no name")
        if not equals and name not in os.environ:
            raise ValueError(f"-x {name}: that variable is not set here; give it a value with -x {name}=VALUE")
        env[name] = value if equals else os.environ[name]
    return env


def parse_duration(text: str) -> float:
    """Seconds, from a number with an optional unit: 90, 30s, 5m, 2h."""
    unit = _UNIT_SECONDS.get(text[-1:].lower())
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= _LONGEST_SECONDS:
        raise ValueError(f"{text!r} is not a positive number of seconds, or a time such as 30s, 5m or 2h")
    return seconds


def parse_seconds(text: str) -> float:
    if not (seconds := parse_duration(text)):
        raise ValueError(f"{text!r} is not a positive number of seconds")
    return seconds


def parse_stdin(text: str) -> int | None:
    if text != "none" and not text.isdecimal():
        raise ValueError(f"give a rank or `none`, not {text!r}; one rank at most can read it")
    return None if text == "none" else int(text)


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Makes argparse show the text of a ValueError."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most}, not {text}")
        return int(text)

    return convert


class JobParser(argparse.ArgumentParser):
    """Options up to the program are ours, and whatever follows is the program's."""

    def __init__(self, command: str, usage: str, description: str, examples: str, program: str = PROGRAM_USAGE) -> None:
        self._program_usage = program
        super().__init__(
            prog=f"tagwire {command}",
            usage=f"tagwire {command} {usage} {program}",
            description=description,
            epilog="examples:" + examples.replace("\n", "\n  ").rstrip(),
            # Without a width, argparse imports shutil to ask the terminal.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34, width=110),
            allow_abbrev=False,
        )
        add = self.add_argument_group("job options").add_argument
        add(
            "--transport",
            choices=["auto", "zmq"],
            default="auto",
            help="auto uses shared memory within a worker; zmq never does",
        )
        add(
            "--eager-limit",
            type=checked(parse_size),
            metavar="BYTES",
            help="messages of this size or more wait for their receive (default: 64KiB)",
        )
        add(
            "--receive-budget",
            type=checked(parse_size),
            metavar="BYTES",
            help="each rank's memory for messages not yet received (default: 256MiB)",
        )
        add("--timeout", type=checked(parse_seconds), metavar="SECONDS", help="end the job then, with status 124")
        add(
            "--grace",
            type=checked(parse_duration),
            metavar="SECONDS",
            help="for ranks that handle SIGTERM, when the job is stopped from outside (default: 30)",
        )
        add(
            "--cpus-per-rank",
            type=whole_number(1, _MOST_CPUS),
            metavar="N",
            help="the slots that each rank takes, and its number of threads",
        )
        add("--bind-to", choices=["core", "none"], default="none", help="keep each rank on cores of its own")
        add("--stdin", metavar="RANK|none", help="the rank that reads standard input")
        add("--output-dir", metavar="FOLDER", help="also keep each rank's output in files there")
        add("-x", "--env", action="append", metavar="NAME[=VALUE]", help="set a variable in the ranks")
        add("--tag-output", action="store_true", help="start each line with its rank")
        add(
            "--on-failure",
            choices=["abort", "continue"],
            default="abort",
            help="when a rank dies, end the job or let the others carry on",
        )
        add(
            "--on-deadlock",
            choices=["abort", "wait"],
            default="abort",
            help="end a deadlocked job with status 123, or leave it to look at",
        )
        self.add_argument("--name", help="the job's name (default: the program's)")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_USAGE, f"{self.prog}: {message}\n")

    def parse_job(self, argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
        """The options, and the program's command line."""
        ours, program = self._split(argv)
        given = self.parse_args(ours)
        if program in ([], ["-m"]) or not program[0]:
            self.error(f"no program to run; give {self._program_usage}")
        try:
            given.env = parse_env(given.env)
        except ValueError as error:
            self.error(str(error))
        try:
            given.stdin_rank = 0 if given.stdin is None else parse_stdin(given.stdin)
        except ValueError as error:
            self.error(f"--stdin: {error}")
        if (given.stdin_rank or 0) >= getattr(given, "ranks", math.inf):
            self.error(f"--stdin: a job of {given.ranks} ranks has no rank {given.stdin_rank}")
        return given, program

    def job_options(self, given: argparse.Namespace) -> "JobOptions":
        """Apart from `parse_job`, because it imports msgspec."""
        from tagwire.runtime.control import DEFAULT_EAGER_LIMIT, DEFAULT_RECEIVE_BUDGET, MIN_RECEIVE_BUDGET
        from tagwire_worker.spec import DEFAULT_GRACE_SECONDS, JobOptions

        if given.receive_budget is not None and given.receive_budget < MIN_RECEIVE_BUDGET:
            self.error(f"--receive-budget must be at least {MIN_RECEIVE_BUDGET >> 20}MiB")
        return JobOptions(
            transport=given.transport,
            eager_limit=DEFAULT_EAGER_LIMIT if given.eager_limit is None else given.eager_limit,
            receive_budget=given.receive_budget or DEFAULT_RECEIVE_BUDGET,
            timeout=given.timeout,
            env=given.env,
            tag_output=given.tag_output,
            on_failure=given.on_failure,
            on_deadlock=given.on_deadlock,
            trace=bool(given.trace),
            grace=DEFAULT_GRACE_SECONDS if given.grace is None else given.grace,
            cpus_per_rank=given.cpus_per_rank,
            bind_to=given.bind_to,
            stdin=given.stdin_rank,
        )

    def rank_files(self, given: argparse.Namespace) -> "RankFiles | None":
        if given.output_dir is None:
            return None
        from tagwire_worker.rank_files import RankFiles

        try:
            return RankFiles.in_folder(given.output_dir)
        except OSError as error:
            self.error(f"--output-dir: cannot write to {given.output_dir}: {error.strerror}")

    def flags(self) -> list[tuple[list[str], bool, str]]:
        """Each public option's spellings, whether it takes a value, and its help."""
        shown = (action for action in self._actions if action.help != argparse.SUPPRESS and action.dest != "help")
        return [(list(action.option_strings), action.nargs != 0, action.help or "") for action in shown]

    def _split(self, argv: list[str]) -> tuple[list[str], list[str]]:
        with_value = {name for action in self._actions if action.nargs != 0 for name in action.option_strings}
        at = 0
        while at < len(argv) and argv[at].startswith("-") and argv[at] != "-m":
            if argv[at] == "--":
                return argv[:at], argv[at + 1 :]
            at += 2 if argv[at] in with_value else 1
        return argv[:at], argv[at:]


def program_name(argv: list[str]) -> str:
    is_python = os.path.basename(argv[0]).startswith("python")
    if is_python and argv[1:2] and (argv[1] == "-m" or argv[1].lower().endswith(".py")):
        argv = argv[1:]
    return os.path.basename(argv[1] if argv[0] == "-m" and argv[1:] else argv[0])
