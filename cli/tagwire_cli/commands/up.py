import os
import signal
import sys
import time
from typing import Annotated

import typer

from tagwire_broker.api.addresses import DEFAULT_PORT
from tagwire_broker.core.settings import Settings
from tagwire_cli.commands.parameters import FailureTimeoutOption
from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_dashboard.auth.links import DEFAULT_PORT as DASHBOARD_PORT
from tagwire_dashboard.auth.links import URL_HELP, URL_VARIABLE

EXAMPLES = """
tagwire up
tagwire up --workers 4 --slots 8
tagwire up --dashboard-url 'https://hub.example.org/user/ada/proxy/{port}'
"""

_DEFAULTS = Settings()
_CHECK_SECONDS = 0.5


def command(
    workers: Annotated[int, typer.Option(metavar="N", min=0, max=256, help="How many workers.")] = 2,
    slots: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=MAX_LOCAL_RANKS, help="For each.  [default: its share of the cores, 2 or more]"
        ),
    ] = None,
    broker_port: Annotated[int, typer.Option(metavar="PORT", min=0, max=65535, help="0 picks one.")] = DEFAULT_PORT,
    dashboard_port: Annotated[
        int, typer.Option(metavar="PORT", min=0, max=65535, help="0 picks one.")
    ] = DASHBOARD_PORT,
    dashboard_url: Annotated[str | None, typer.Option(metavar="URL", envvar=URL_VARIABLE, help=URL_HELP)] = None,
    failure_timeout: FailureTimeoutOption = _DEFAULTS.failure_timeout,
) -> None:
    """Start a broker, workers and the dashboard on this machine.

    A part that dies is started again. Ctrl-C stops them all, and any running job. The history and the queue are kept
    for next time.
    """
    from tagwire_cli.cluster.local import LocalCluster

    slots = slots or max(2, (os.cpu_count() or 1) // max(1, workers))
    broker_args = ("--failure-timeout", str(failure_timeout))
    try:
        _interrupt_once()
        with LocalCluster(
            workers, slots, broker_port, dashboard_port, dashboard_url=dashboard_url, broker_args=broker_args
        ) as cluster:
            assert cluster.dashboard is not None
            # A link lets its holder in, so it stays out of log files.
            hint = f"{cluster.dashboard.url} (`tagwire link` prints the login link)"
            print(f"Broker:     {cluster.address}, with {workers} x {slots} slots")
            print(f"Dashboard:  {cluster.dashboard.link if sys.stdout.isatty() else hint}")
            print(f"Ready. In another terminal: tagwire submit -n {max(1, workers) * slots} program.py", flush=True)
            while True:
                time.sleep(_CHECK_SECONDS)
                cluster.check()
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)


def _interrupt_once() -> None:
    """The first signal starts the shutdown, which later ones must not cut short."""
    wanted = [signal.SIGINT, signal.SIGTERM, *([] if sys.platform == "win32" else [signal.SIGHUP])]
    numbers = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
