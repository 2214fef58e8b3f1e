"""Finds what would stop every rank of a job on this machine, so that it is said once and before anything starts."""

import os
import sys
from typing import TYPE_CHECKING

from tagwire_common.statuses import BAD_USAGE, OWN_FAILURE

if TYPE_CHECKING:
    from tagwire_common.spec import RunSpec


def refusal(spec: "RunSpec") -> int | None:
    """The status to exit with, having printed why; None if the job can start."""
    if why := why_no_ranks():
        print(f"tagwire: {why}", file=sys.stderr)
        return OWN_FAILURE
    from tagwire_worker.launch import command, missing

    for program in spec.programs:
        env = command.with_our_path(dict(os.environ) | spec.options.env | program.env)
        if why := missing.why_missing(program.argv, env, program.cwd or os.curdir):
            print(f"tagwire: {why}", file=sys.stderr)
            return BAD_USAGE
    return None


def why_no_ranks() -> str | None:
    if not sys.platform.startswith("linux"):
        return "ranks run only on Linux; from here, send jobs to a cluster with `tagwire submit`"
    from tagwire._rank import require_native
    from tagwire_common.errors import Error

    try:
        require_native()
    except Error as error:
        return str(error)
    return None
