from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JsonOption
from tagwire_cli.display.output import print_json, print_table, say, since

EXAMPLES = """
tagwire workers
tagwire workers --json | jq 'map(.free) | add'
"""


def command(
    everything: Annotated[bool, typer.Option("--all", "-a", help="Also those that were lost.")] = False,
    as_json: JsonOption = False,
    broker: BrokerOption = None,
) -> None:
    """List the cluster's workers."""
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        workers = client.workers(lost=everything)
    if as_json:
        print_json(workers)
        return
    print_table(
        ("WORKER", "STATE", "SLOTS", "FREE", "HOST", "AGE", "JOBS"),
        [
            (each.name, each.state, each.slots, each.free, each.host, since(each.joined_at), " ".join(each.jobs))
            for each in workers
        ],
    )
    if not workers:
        say("no workers; start one with `tagwire worker`")
