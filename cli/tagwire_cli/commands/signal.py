from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JobArgument

EXAMPLES = """
tagwire signal 3f9a USR1
tagwire signal 3f9a STOP
tagwire signal 3f9a CONT
"""


def command(
    job: JobArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as USR1 or SIGUSR1, or its number on Linux.")],
    broker: BrokerOption = None,
) -> None:
    """Send a signal to every rank of a running job.

    A rank that has no handler for it reacts as any process would, which for most signals is to die.
    """
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        found = client.signal(job, name)
    print(f"job {found.id} signalled")
