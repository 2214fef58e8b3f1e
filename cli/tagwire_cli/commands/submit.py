import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from tagwire_broker.models import JobSpec
from tagwire_cli import options
from tagwire_cli.output import say

TAKES_PROGRAM = True
EXAMPLES = """
tagwire submit -n 4 program.py --its-own-flag
tagwire submit -n 8 --include data/ -x API_KEY train.py data/input.csv
job=$(tagwire submit -n 4 --detach program.py) && tagwire wait $job
"""

_LARGE_UPLOAD_BYTES = 4 << 20


def command(
    program: Annotated[
        Path, typer.Argument(metavar="PROG.py", readable=False, help="The program that each rank runs.")
    ],
    ranks: options.RanksOption,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARG", help="For the program.")] = None,
    name: Annotated[str, typer.Option("--name", metavar="NAME", show_default=False, help="How it is listed.")] = "",
    include: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Ship this file or folder too. May be repeated.")
    ] = None,
    module: Annotated[
        str | None, typer.Option("-m", metavar="MODULE", help="Run the program through a module, as in mpi4py.futures.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the job's id and return at once.")] = False,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="TEXT", help="Submissions with one key make one job, for safe retries."),
    ] = None,
    transport: options.TransportOption = options.Transport.auto,
    eager_limit: options.EagerLimitOption = None,
    receive_budget: options.ReceiveBudgetOption = None,
    timeout: options.TimeoutOption = None,
    env: options.EnvOption = None,
    tag_output: options.TagOutputOption = False,
    on_failure: options.OnFailureOption = options.OnFailure.abort,
    on_deadlock: options.OnDeadlockOption = options.OnDeadlock.abort,
    trace: options.TraceOption = None,
    broker: options.BrokerOption = None,
) -> int:
    """Send a program to the cluster, and follow its output.

    The Python modules and packages beside the program go with it, except for virtual environments and what git
    ignores. The exit status is the job's. Ctrl-C leaves the job running.
    """
    from tagwire_broker.bundle import Bundle
    from tagwire_cli import following

    if re.fullmatch(r"python[\d.]*", program.name) and arguments:
        options.bad_usage(f"leave out `{program}`: give the program itself, which the workers run with their Python")
    job_options = options.job_options(
        transport=transport,
        eager_limit=eager_limit,
        receive_budget=receive_budget,
        timeout=timeout,
        on_failure=on_failure,
        on_deadlock=on_deadlock,
        trace=trace,
    )
    variables = options.parse_env(env)
    bundle = Bundle.of_program(program, include or ())
    if bundle.left_out:
        others = f" and {len(bundle.left_out) - 1} more" if len(bundle.left_out) > 1 else ""
        say(f"left out what git ignores: {bundle.left_out[0]}{others}; --include such a path itself to ship it")
    words = [*(["-m", module] if module else []), bundle.program, *(arguments or [])]
    spec = JobSpec(ranks=ranks, command=words, name=name or program.name, options=job_options, env=variables)
    with following.connect(broker) as client, following.open_trace(None if detach else trace, spec.name) as writer:
        with _upload_progress(bundle.nbytes) as progress:
            job = client.submit(spec, bundle, key=key, progress=progress)
        if detach:
            print(job.id)
            if trace:
                say(f"get the trace with `tagwire wait --trace {trace} {job.id}`")
            return 0
        with following.leaving_it_running(job):
            say(f"job {job.id} {f'is queued: {job.reason}' if job.state == 'queued' else 'submitted'}")
            mid_line = following.print_output(client.follow(job.id), tag_output)
            job = client.wait(job.id)
        if writer:
            following.fetch_trace(client, job, writer)
        following.print_ending(client, job, mid_line)
    return job.exit_code or 0


@contextlib.contextmanager
def _upload_progress(nbytes: int) -> Iterator[Callable[[int, int], object] | None]:
    if nbytes < _LARGE_UPLOAD_BYTES:
        yield None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

        columns = ("Uploading", BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=nbytes)
            yield lambda done, _: bar.update(task, completed=done)
    else:
        quarters_told = set()

        def tell(done: int, total: int) -> None:
            if (quarter := 4 * done // total) not in quarters_told:
                quarters_told.add(quarter)
                say(f"uploading {total / 2**20:.1f} MiB: {100 * done // total}%")

        yield tell
