import contextlib
import time
from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption
from tagwire_cli.display.output import one_line

EXAMPLES = """
tagwire drain node-7
tagwire drain --wait node-7 node-8 && echo "both have left"
"""

_POLL_SECONDS = 0.5


def command(
    workers: Annotated[list[str], typer.Argument(metavar="WORKER", help="Workers' names or ids.")],
    wait: Annotated[bool, typer.Option("--wait", help="Return only once they have left.")] = False,
    broker: BrokerOption = None,
) -> None:
    """Have a worker finish its jobs, take no others, and exit."""
    from tagwire_broker.api.errors import BrokerError, Unreachable
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        draining = set()
        for name in dict.fromkeys(workers):
            worker = client.drain(name)
            draining.add(worker.id)
            jobs = f"job{'s' * (len(worker.jobs) > 1)} {', '.join(worker.jobs)}"
            print(
                f"worker {one_line(worker.name)} {f'leaves after {jobs}' if worker.jobs else 'is leaving'}", flush=True
            )
        while wait:
            time.sleep(_POLL_SECONDS)
            with contextlib.suppress(Unreachable):  # The broker may be restarting, as it does in an upgrade.
                known = [each for each in client.workers(lost=True) if each.id in draining]
                if lost := [each.name for each in known if each.state == "lost"]:
                    raise BrokerError(f"worker {one_line(lost[0])} was lost before it had finished draining")
                wait = bool(known)
