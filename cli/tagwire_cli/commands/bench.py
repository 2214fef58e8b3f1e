"""`tagwire bench`"""

import signal
from typing import Annotated

import typer

from tagwire_cli.commands import parameters
from tagwire_common.units import parse_size

EXAMPLES = """
tagwire bench                          two ranks here, through shared memory
tagwire bench --transport zmq          the same through ZeroMQ
tagwire bench --cluster                across two of the cluster's workers
tagwire bench --sizes 63K,64K --seconds 2 --json
"""

_LARGEST_SIZE = 1 << 30
_MOST_SIZES = 256
_LONGEST_SECONDS = 3600


def command(
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Run on the cluster, across two workers if it has two.")
    ] = False,
    sizes: Annotated[
        str, typer.Option(metavar="BYTES,...", help="Message sizes, each up to 1GiB.")
    ] = "8,128,1K,8K,32K,256K,1M,16M",
    seconds: Annotated[
        float,
        typer.Option(
            "--seconds", metavar="SECONDS", callback=parameters.check_seconds, help="How long to measure each figure."
        ),
    ] = 0.2,
    window: Annotated[
        int, typer.Option(min=1, max=65536, metavar="N", help="Messages in flight in a stream, up to 16MiB of them.")
    ] = 64,
    transport: Annotated[str | None, parameters.job_option("transport")] = None,
    eager_limit: Annotated[int | None, parameters.job_option("eager_limit")] = None,
    timeout: Annotated[float | None, parameters.job_option("timeout")] = None,
    as_json: parameters.JsonOption = False,
    broker: parameters.BrokerOption = None,
) -> int:
    """Measure latency, bandwidth and message rate between two ranks.

    Latency is half the round trip of a ping-pong; bandwidth and rate are those of a one-way stream. Each figure is the
    median of five batches, and the data is checked after each. --broker implies --cluster.
    """
    from tagwire_cli.bench import jobs
    from tagwire_cli.bench.records import Plan
    from tagwire_cli.bench.report import Report

    if seconds > _LONGEST_SECONDS:
        parameters.bad_usage(f"--seconds can be at most {_LONGEST_SECONDS}")
    plan = Plan(_parse_sizes(sizes), seconds, window)
    given = {"transport": transport, "eager_limit": eager_limit, "timeout": timeout}
    chosen = {name: value for name, value in given.items() if value is not None}
    report = Report(as_json)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the job is ended too.
    if cluster or broker:
        status = jobs.run_on_cluster(broker, plan, chosen, report.add)
    else:
        status = jobs.run_here(plan, chosen, report.add)
    if status == 0:
        report.finish()
    return status


def _parse_sizes(text: str) -> list[int]:
    try:
        sizes = [parse_size(each) for each in text.split(",")]
    except ValueError as error:
        parameters.bad_usage(f"--sizes: {error}")
    if max(sizes) > _LARGEST_SIZE:
        parameters.bad_usage("--sizes: a message can be at most 1GiB here")
    if len(sizes) > _MOST_SIZES:
        parameters.bad_usage(f"--sizes: give at most {_MOST_SIZES} sizes, not {len(sizes)}")
    return sizes
