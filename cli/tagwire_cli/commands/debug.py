from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JobArgument
from tagwire_common.limits import MAX_RANKS

EXAMPLES = r"""
tagwire debug 3f9a
tagwire debug 3f9a --rank 2
printf 'where\np x\ncontinue\n' | tagwire debug 3f9a
"""


def command(
    job: JobArgument,
    rank: Annotated[
        int | None, typer.Option(min=0, max=MAX_RANKS - 1, metavar="R", help="Only this rank.  [default: each in turn]")
    ] = None,
    broker: BrokerOption = None,
) -> int:
    """Attach pdb to a rank that waits in breakpoint().

    If none does yet, it waits for one. Ctrl-C or the end of the input leaves the rank stopped, for another session.
    """
    from tagwire_cli.debugger.remote import debug
    from tagwire_cli.display.following import connect

    with connect(broker) as client:
        return debug(client, job, rank)
