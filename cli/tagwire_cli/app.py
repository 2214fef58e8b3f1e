"""The tree of commands, with its help and completion."""

from importlib import import_module
from typing import Annotated

import typer

from tagwire._version import VERSION

COMMANDS = (
    *("run", "submit", "join", "demo", "bench"),
    *("jobs", "status", "why", "logs", "wait", "cancel", "signal", "workers", "drain"),
    *("up", "broker", "worker", "dashboard", "token", "link", "shims"),
)
EXAMPLES = """
tagwire run -n 4 program.py       run here, with nothing to set up
tagwire up                        start a cluster on this machine
tagwire submit -n 4 program.py    send a job to the cluster
"""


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
        module = import_module(f"tagwire_cli.commands.{name}")
        app.command(
            name,
            short_help=module.command.__doc__.splitlines()[0],
            epilog=_epilog(getattr(module, "EXAMPLES", "")),
            context_settings={"allow_interspersed_args": not getattr(module, "TAKES_PROGRAM", False)},
        )(module.command)
    return app
