import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from tagwire_broker.api.addresses import DEFAULT_PORT, Address
from tagwire_broker.api.home import default_store
from tagwire_broker.core.settings import Settings
from tagwire_cli.commands.parameters import FailureTimeoutOption, bad_usage, parse_size
from tagwire_common.errors import Error

EXAMPLES = """
tagwire broker                      for workers and clients on this machine
tagwire broker --host 0.0.0.0       for other machines too
tagwire broker --keep-days 7 --log-limit 64MiB
"""

_DEFAULTS = Settings()
_SMALLEST_LIMIT = 1 << 10


def _size(flag: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        flag, metavar="BYTES", parser=parse_size, show_default=False, help=text
    )
    return option


def command(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on; 0.0.0.0 is every interface.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="For workers and clients; 0 picks one.")
    ] = DEFAULT_PORT,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            metavar="PORT", min=0, max=65535, help="For /metrics and /healthz.  [default: 7701 beside 7700, else any]"
        ),
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The job store.  [default: $TAGWIRE_HOME/jobs.db]")
    ] = None,
    failure_timeout: FailureTimeoutOption = _DEFAULTS.failure_timeout,
    log_limit: Annotated[
        int, _size("--log-limit", "Output kept of each job: its beginning and its end.  [default: 4GiB]")
    ] = _DEFAULTS.log_limit,
    trace_limit: Annotated[
        int, _size("--trace-limit", "The same, for each rank's trace.  [default: 128MiB]")
    ] = _DEFAULTS.trace_limit,
    keep_days: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Delete jobs that finished longer ago.")
    ] = _DEFAULTS.keep_days,
    keep_jobs: Annotated[
        int, typer.Option(metavar="N", min=0, help="Keep at most this many finished jobs.")
    ] = _DEFAULTS.keep_jobs,
    keep_bytes: Annotated[
        int, _size("--keep-bytes", "Delete the oldest finished jobs while they take more.  [default: 10GiB]")
    ] = _DEFAULTS.keep_bytes,
    result_limit: Annotated[
        int, _size("--result-limit", "Files stored of each job from each worker. The rest stay there.  [default: 8GiB]")
    ] = _DEFAULTS.result_limit,
) -> None:
    """Track workers, queue jobs and keep their history.

    Stopping it leaves running jobs alone: it picks them up when it is started again. The --keep limits spare a job
    whose results have not been fetched.
    """
    if sys.platform != "linux":
        raise Error("the broker runs on Linux; from here, set TAGWIRE_BROKER to use one elsewhere")
    if min(log_limit, trace_limit) < _SMALLEST_LIMIT:
        bad_usage("--log-limit and --trace-limit must be at least 1KiB")
    from tagwire_broker.service.daemon import serve

    logging.basicConfig(level=logging.INFO, format="%(asctime)s broker: %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    if metrics_port is None:
        metrics_port = DEFAULT_PORT + 1 if port == DEFAULT_PORT else 0
    serve(
        Address.parse(str(Address(host.strip("[]"), port))),
        metrics_port,
        store or default_store(),
        Settings(failure_timeout, log_limit, trace_limit, keep_days, keep_jobs, keep_bytes, result_limit),
        lambda address: print(f"Broker listening on {address}", flush=True),
    )
