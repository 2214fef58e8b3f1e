"""The command line of `run`, `submit` and `join`.

These three use argparse, and the other commands typer, because importing typer adds about 40 ms to a job of 190 ms.
"""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from tagwire_common.job_options import FIELDS, OPTIONS, InvalidOption, Option, check_options
from tagwire_common.option_types import WholeNumber
from tagwire_common.statuses import BAD_USAGE

if TYPE_CHECKING:
    from tagwire_common.spec import RunOptions
    from tagwire_worker.foreground.rank_files import RankFiles

PROGRAM_USAGE = "(PROG.py | -m MODULE | COMMAND) [ARG...]"

T = TypeVar("T")


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Makes argparse show the text of a ValueError."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def whole_number(least: int, most: int) -> Callable[[str], int]:
    return checked(WholeNumber(least, most))


class _JobOption(argparse.Action):
    """Sets the option's attribute, and notes in `chosen` that it was given."""

    def __init__(self, option_strings: list[str], dest: str, option: Option) -> None:
        kind, default = option.type, option.default_text
        super().__init__(
            option_strings,
            dest,
            nargs=None if kind.metavar else 0,
            default=None if option.keeps_value_back else option.default,
            type=checked(kind),
            metavar=kind.metavar or None,
            help=(option.help + f" (default: {default})" * bool(default)).replace("%", "%%"),
        )
        self._kind = kind

    def __call__(self, parser: object, given: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if self.nargs == 0:
            value = True
        elif self.dest in given.chosen:
            value = self._kind.combine(given.chosen[self.dest], value)
        given.chosen = given.chosen | {self.dest: value}
        setattr(given, self.dest, value)


class JobParser(argparse.ArgumentParser):
    """Options up to the program are ours, and whatever follows is the program's."""

    def __init__(self, command: str, usage: str, description: str, examples: str) -> None:
        super().__init__(
            prog=f"tagwire {command}",
            usage=f"tagwire {command} {usage} {PROGRAM_USAGE}",
            description=description,
            epilog="examples:" + examples.replace("\n", "\n  ").rstrip(),
            # Without a width, argparse imports shutil to ask the terminal.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34, width=110),
            allow_abbrev=False,
        )
        group = self.add_argument_group("job options")
        for option in OPTIONS.values():
            group.add_argument(*option.flags, action=_JobOption, option=option)
        self.set_defaults(chosen={}, env={})
        self.add_argument("--name", help="The job's name. (default: the program's)")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_USAGE, f"{self.prog}: {message}\n")

    def parse_job(self, argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
        """The options, and the program's command line."""
        ours, program = self._split(argv)
        given = self.parse_args(ours)
        if program in ([], ["-m"]) or not program[0]:
            self.error(f"no program to run; give {PROGRAM_USAGE}")
        try:
            check_options(given.chosen, getattr(given, "ranks", None))
        except InvalidOption as error:
            self.error(error.for_command_line)
        return given, program

    def job_options(self, given: argparse.Namespace) -> "RunOptions":
        """Apart from `parse_job`, because it imports msgspec."""
        from tagwire_common.spec import RunOptions

        fields: dict[str, Any] = {
            name: bool(value) if FIELDS[name].keeps_value_back else value
            for name, value in given.chosen.items()
            if name in FIELDS
        }
        return RunOptions(**fields, env=given.env, tag_output=given.tag_output)

    def rank_files(self, given: argparse.Namespace) -> "RankFiles | None":
        if given.output_dir is None:
            return None
        from tagwire_worker.foreground.rank_files import RankFiles

        try:
            return RankFiles.in_folder(given.output_dir)
        except OSError as error:
            self.error(f"--output-dir: cannot write to {given.output_dir}: {error.strerror}")

    def flags(self) -> dict[str, str]:
        """Each spelling of each public option, with its help."""
        shown = (action for action in self._actions if action.help != argparse.SUPPRESS)
        return {flag: action.help or "" for action in shown for flag in action.option_strings}

    def _split(self, argv: list[str]) -> tuple[list[str], list[str]]:
        with_value = {name for action in self._actions if action.nargs != 0 for name in action.option_strings}
        at = 0
        while at < len(argv) and argv[at].startswith("-") and argv[at] != "-m":
            if argv[at] == "--":
                return argv[:at], argv[at + 1 :]
            at += 2 if argv[at] in with_value else 1
        return argv[:at], argv[at:]
