"""The tree of commands, with its help and completion."""

import textwrap
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import CompletionItem, TyperCommand  # type: ignore[attr-defined]

from tagwire_cli import launchers
from tagwire_common.version import VERSION

COMMANDS = (
    *launchers.NAMES,
    *("demo", "bench"),
    *("jobs", "status", "why", "profile", "debug", "logs", "wait", "fetch", "rerun", "cancel", "signal", "delete"),
    *("workers", "drain"),
    *("up", "broker", "worker", "dashboard", "token", "link", "shims"),
)
EXAMPLES = """
tagwire run -n 4 program.py       run here, with nothing to set up
tagwire up                        start a cluster on this machine
tagwire submit -n 4 program.py    send a job to the cluster
tagwire fetch 3f9a                get the files that it wrote
"""

_COMPLETION_HELP = 70  # Typer wraps a longer text, and fish takes each line for a candidate.
_UNPARSED = {"ignore_unknown_options": True, "allow_extra_args": True, "help_option_names": []}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tagwire {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", is_eager=True, callback=_show_version)
    ] = False,
) -> None:
    """MPI-style messaging for Python that you can see into."""


def _epilog(examples: str) -> str | None:
    """A leading backspace keeps a paragraph from being rewrapped."""
    lines = [f"  {line.strip()}" for line in examples.strip().splitlines()]
    return "\n".join(["\b", "Examples:", *lines]) if lines else None


def _exit_with(status: int | None, **_options: object) -> None:
    raise typer.Exit(status or 0)


class _Launcher(TyperCommand):
    """Lists `run`, `submit` or `join` among the commands. Its own parser answers for its flags."""

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        if not incomplete.startswith("-"):
            return []
        flags = launchers.load(str(self.name)).make_parser().flags()
        return [
            CompletionItem(flag, help=textwrap.shorten(text, _COMPLETION_HELP))
            for flag, text in flags.items()
            if flag.startswith(incomplete)
        ]


def _launch(context: typer.Context) -> int:
    return int(launchers.load(str(context.info_name)).main(context.args))


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        epilog=_epilog(EXAMPLES),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(result_callback=_exit_with)(_root)
    for name in [only] if only in COMMANDS else COMMANDS:
        if name in launchers.NAMES:
            summary = launchers.load(name).DESCRIPTION.splitlines()[0]
            app.command(name, cls=_Launcher, short_help=summary, context_settings=_UNPARSED)(_launch)
            continue
        module = import_module(f"tagwire_cli.commands.{name}")
        app.command(
            name,
            short_help=module.command.__doc__.splitlines()[0],
            epilog=_epilog(getattr(module, "EXAMPLES", "")),
        )(module.command)
    return app
