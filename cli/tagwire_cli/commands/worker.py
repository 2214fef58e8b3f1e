import logging
import os
import socket
from pathlib import Path
from typing import Annotated

import typer

from tagwire_broker.api import home
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.limits import MAX_NAME_CHARACTERS
from tagwire_cli.commands.parameters import BrokerOption, bad_usage
from tagwire_common.errors import Error
from tagwire_common.limits import MAX_SLOTS

EXAMPLES = """
tagwire worker                                      beside a broker on this machine
TAGWIRE_TOKEN=... tagwire worker --broker head      on another machine
tagwire worker --broker head --advertise 10.0.0.7 --port-range 7800-7863
"""


def command(
    broker: BrokerOption = None,
    slots: Annotated[
        int | None, typer.Option(min=1, max=MAX_SLOTS, metavar="N", help="Ranks to run at once.  [default: the cores]")
    ] = None,
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How it is listed.  [default: the host's name and the pid]")
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="Where peers reach its ranks.  [default: the address that faces the broker]"),
    ] = None,
    port_range: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="Ports for its ranks, one each.  [default: any]")
    ] = None,
    no_encrypt: Annotated[
        bool, typer.Option("--no-encrypt", help="Authenticate traffic between ranks, but do not encrypt it.")
    ] = False,
    metrics_host: Annotated[
        str | None, typer.Option(metavar="HOST", help="Where to serve /metrics.  [default: where its ranks listen]")
    ] = None,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="The port of /metrics; 0 takes a free one.")
    ] = 0,
    work_dir: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Holds jobs' folders and environments.  [default: $TAGWIRE_HOME/work]"),
    ] = None,
    keep_days: Annotated[
        float | None,
        typer.Option(min=0, metavar="DAYS", help="Delete files that the broker has not taken.  [default: never]"),
    ] = None,
) -> int:
    """Offer this machine's slots to a broker.

    It keeps trying until the broker answers. SIGTERM or Ctrl-C lets its running jobs finish. A second one stops
    them, with their grace if they handle SIGTERM, and a third kills them.
    """
    from tagwire_cli.launchers.preflight import why_no_ranks

    if why := why_no_ranks():
        raise Error(why)

    from tagwire_broker.client.calls import Calls
    from tagwire_cli.cluster import worker_setup
    from tagwire_common.system.cpus import usable_cores
    from tagwire_common.system.machine import fill_standard_descriptors
    from tagwire_worker.daemons.standing import Daemon, WorkDir, WorkerSettings
    from tagwire_worker.host import network

    if name and not (name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
        bad_usage(f"--name must be one line of at most {MAX_NAME_CHARACTERS} printable characters")
    slots = slots or usable_cores()
    try:
        ports = network.parse_port_range(port_range, slots) if port_range else None
        advertise = network.parse_host(advertise) if advertise else None
    except ValueError as error:
        bad_usage(str(error))
    home.find_broker(broker)
    if not os.environ.get("TAGWIRE_TOKEN_FILE"):  # Such a file may be one that the broker has yet to write.
        worker_setup.cluster_token(broker)
    root = (work_dir or home.home() / "work").absolute()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    fill_standard_descriptors()
    worker_setup.log_to_stderr(logging.INFO, "%(asctime)s worker: %(message)s")
    settings = WorkerSettings(
        endpoint=home.BrokerTracker(broker).endpoint,
        token=lambda: worker_setup.cluster_token(broker),
        name=name or f"{socket.gethostname()}-{os.getpid()}",
        slots=slots,
        advertise=advertise,
        ports=ports,
        encrypt=not no_encrypt,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
        work_dir=WorkDir(root, lambda endpoint, token: Calls(Address.parse(endpoint), token), keep_days),
    )
    return Daemon(settings).run()
