"""`tagwire dashboard`"""

import signal
import sys
import threading
from typing import Annotated

import typer

from tagwire_broker.api.home import find_broker, find_token, home
from tagwire_cli.commands.parameters import BrokerOption
from tagwire_dashboard import Dashboard
from tagwire_dashboard.auth.links import DEFAULT_PORT, URL_HELP, URL_VARIABLE

EXAMPLES = """
tagwire dashboard                                   for the broker on this machine
tagwire dashboard --broker head.example.org         on your laptop, for a cluster elsewhere
tagwire dashboard --url https://jobs.example.org    behind a proxy
"""


def command(
    broker: BrokerOption = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="The port to listen on; 0 picks one.")
    ] = DEFAULT_PORT,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", envvar=URL_VARIABLE, help=URL_HELP)] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this host name too. May be repeated.")
    ] = None,
) -> None:
    """Serve the dashboard and its JSON API."""
    address = find_broker(broker)
    token = find_token(create=address.is_local)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with Dashboard(address, token, host, port, home=home(), url=url, allow_hosts=allow_host or ()) as dashboard:
        # A link lets its holder in, so it stays out of log files.
        where = dashboard.link if sys.stdout.isatty() else f"{dashboard.url} (`tagwire link` prints the login link)"
        print(f"Dashboard: {where}", flush=True)
        while not stop.wait(1):
            if not dashboard.serving:
                raise OSError("the dashboard's server has stopped")
