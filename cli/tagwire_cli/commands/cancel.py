import contextlib
from typing import Annotated

import typer

from tagwire_cli.commands.parameters import BrokerOption, JobsArgument
from tagwire_common.errors import Timeout

EXAMPLES = """
tagwire cancel 3f9a
tagwire cancel --force 3f9a 77c0
"""

_PATIENCE_SECONDS = 20.0


def command(
    jobs: JobsArgument,
    force: Annotated[bool, typer.Option("--force", help="Kill the ranks at once.")] = False,
    broker: BrokerOption = None,
) -> None:
    """End a running job, or take one out of the queue.

    Ranks that handle SIGTERM get that, and the job's grace. Otherwise they get KeyboardInterrupt, and then harder
    signals. It returns when they are gone.
    """
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        found = [client.job(job) for job in jobs]  # A mistyped id cancels nothing.
        for job in sorted(found, key=lambda job: job.state != "queued"):  # Or one would start as another ends.
            client.cancel(job.id, force=force)
        for job in found:
            outcome = "is still stopping"
            with contextlib.suppress(Timeout):
                state = client.wait(job.id, _PATIENCE_SECONDS + (0 if force else job.options.grace)).state
                outcome = "cancelled" if state == "cancelled" and not job.finished else f"had already ended: {state}"
            print(f"job {job.id} {outcome}")
