"""`tagwire demo`"""

import os
import signal
import socket
import sys
import tempfile
from typing import Annotated

import typer

from tagwire_dashboard.auth.links import DEFAULT_PORT, URL_HELP, url_for_any_port

EXAMPLES = """
tagwire demo           watch it in a browser, until Ctrl-C
tagwire demo --once    run each job once, and print what happened
"""


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Run each job once and exit, as it does without a terminal.")
    ] = False,
    dashboard_port: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="[default: 7780, or any if that is taken]")
    ] = None,
    dashboard_url: Annotated[str | None, typer.Option(metavar="URL", help=URL_HELP)] = None,
) -> None:
    """Start a throwaway cluster and run jobs that are worth watching. One is stuck, one wrong and one slow.

    It has a token and a history of its own, and leaves nothing behind.
    """
    from tagwire_broker import Client
    from tagwire_cli.cluster import demo_jobs
    from tagwire_cli.cluster.local import LocalCluster

    once = once or not sys.stdout.isatty()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="tagwire-demo-") as home:
        for name in ("TAGWIRE_BROKER", "TAGWIRE_TOKEN", "TAGWIRE_TOKEN_FILE"):
            os.environ.pop(name, None)
        os.environ["TAGWIRE_HOME"] = home
        port = _usual_port_if_free() if dashboard_port is None else dashboard_port
        url = url_for_any_port(dashboard_url, port)
        with (
            LocalCluster(demo_jobs.WORKERS, demo_jobs.SLOTS, 0, port, dashboard_url=url, quiet=True) as cluster,
            Client(cluster.address, cluster.token, timeout=30) as client,
        ):
            assert cluster.dashboard is not None
            print(f"Started a broker and {demo_jobs.WORKERS} workers of {demo_jobs.SLOTS} slots.\n")
            print(f"    Dashboard: {cluster.dashboard.link}\n", flush=True)
            if once:
                demo_jobs.run_once(client)
                return
            print(f"The commands work too: TAGWIRE_HOME={home} tagwire jobs\nCtrl-C stops it all.\n")
            try:
                demo_jobs.run_forever(client, cluster.dashboard.url)
            except KeyboardInterrupt:
                print("\nStopping.")


def _usual_port_if_free() -> int:
    try:
        socket.create_server(("127.0.0.1", DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT
