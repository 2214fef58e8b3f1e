"""The `tagwire` command. It imports only the subcommand that is asked for."""

import os
import sys
from typing import NoReturn

from tagwire_broker.api.errors import AmbiguousJob, NoSuchJob, Rejected
from tagwire_cli import launchers
from tagwire_common.errors import Error
from tagwire_common.statuses import BAD_USAGE, BROKEN_PIPE, CANCELLED, OWN_FAILURE


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else None
    if name in launchers.NAMES:
        return int(launchers.load(name).main(arguments[1:]))
    from tagwire_cli.app import build_app

    try:
        return int(build_app(name)(arguments, prog_name="tagwire"))
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):  # Typer's status for it, 1, would pass for the job's.
            raise leaving.__context__ from None
        raise


def main() -> NoReturn:
    try:
        try:
            sys.exit(_dispatch(sys.argv[1:]))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        sys.exit(BROKEN_PIPE)
    except (Error, OSError) as error:
        of_a_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"tagwire: {of_a_file or error}", file=sys.stderr)
        sys.exit(BAD_USAGE if isinstance(error, Rejected | NoSuchJob | AmbiguousJob) else OWN_FAILURE)
    except KeyboardInterrupt:
        sys.exit(CANCELLED)
