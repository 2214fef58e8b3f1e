"""Shows a job's output and its end, for `submit`, `rerun`, `logs` and `wait`."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tagwire_broker.api.errors import Unreachable
from tagwire_broker.api.models import Job, LogChunk
from tagwire_broker.client.client import Client
from tagwire_broker.reports.final_report import final_report, missing_output
from tagwire_broker.reports.trace import TraceWriter
from tagwire_cli.display.hangs import showing_hangs
from tagwire_cli.display.output import say, shows_color, write_text
from tagwire_cli.display.results import await_results, say_what_to_fetch
from tagwire_common.lines import LinePrinter
from tagwire_common.spec import TERMINAL_VARIABLES, Terminal
from tagwire_common.statuses import CANCELLED, OWN_FAILURE
from tagwire_common.system.descriptors import write_all
from tagwire_worker.foreground.rank_files import RankFiles
from tagwire_worker.foreground.signals import own_terminal


def connect(address: str | None) -> Client:
    return Client(address, on_outage=lambda: say("the broker is not answering; waiting for it to come back"))


@contextlib.contextmanager
def attending(client: Client, job: Job) -> Iterator[None]:
    """Shows a hang once it is found. The job outlives this command, so an early end says how to come back."""
    ways = f"  follow it:  tagwire logs -f {job.id}\n  cancel it:  tagwire cancel {job.id}"
    try:
        with showing_hangs(client.address, lambda: job.id):
            yield
    except KeyboardInterrupt:
        print(file=sys.stderr)
        say(f"job {job.id} goes on without you\n{ways}")
        raise SystemExit(CANCELLED) from None
    except Unreachable as error:
        raise Unreachable(f"{error}\njob {job.id} may still be running\n{ways}") from None


class Printed(NamedTuple):
    mid_line: bool = False
    """Our own next words need a new line."""
    missed_output: bool = False


def print_output(chunks: Iterable[LogChunk], tag: bool, files: RankFiles | None = None) -> Printed:
    """Each chunk goes to the stream that the rank wrote it to."""
    printer = LinePrinter(tag)
    missed_output = False
    for chunk in chunks:
        if files:
            files.write(chunk.rank, chunk.stream, chunk.data)
        if chunk.gap:
            missed_output = True
            write_all(2, printer.end_line("stderr") + chunk.data)
        else:
            write_all(1 if chunk.stream == "stdout" else 2, printer.render(chunk.rank, chunk.stream, chunk.data))
    mid_line = printer.end_line("stderr") or (printer.end_line("stdout") and sys.stdout.isatty())
    return Printed(bool(mid_line), missed_output)


def follow_to_end(
    client: Client, job: Job, tag: bool = False, files: RankFiles | None = None, trace: TraceWriter | None = None
) -> int:
    """For a job that has just been submitted. Returns the status to exit with."""
    with client.reading(job.id):
        with attending(client, job):
            say(f"job {job.id} {f'is queued: {job.reason}' if job.state == 'queued' else 'submitted'}")
            if job.state == "running" and job.requirements and not job.folders:
                say(f"each worker installs {job.requirements} first, unless it has done so before")
            if files:
                files.create(range(job.ranks))
            printed = print_output(client.follow(job.id), tag, files)
            job = client.wait(job.id, results=False)
        if trace:
            fetch_trace(client, job, trace)
        has_ended_line = print_ending(client, job, printed.mid_line, files)
        if printed.mid_line and not has_ended_line and (job.results.storing or job.results.files or job.results.notes):
            write_text(sys.stderr, "\n")
        say_what_to_fetch(client, await_results(client, job))
    if printed.missed_output:
        say_output_was_missed(job)
        return OWN_FAILURE
    return job.exit_code or 0


def terminal_settings(is_shown: bool) -> tuple[Terminal, dict[str, str]]:
    """What the ranks are to know of this terminal, if their output is shown on it, and its variables."""
    terminal = own_terminal() if is_shown else Terminal()
    return terminal, {
        name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ and terminal != Terminal()
    }


def print_ending(client: Client, job: Job, mid_line: bool = False, files: RankFiles | None = None) -> bool:
    """Returns whether there was anything to say."""
    for rank in job.placement:
        if files and rank.traceback:
            files.add_traceback(rank.rank, rank.traceback)
    if text := final_report(job, client.why(job.id), shows_color(sys.stderr)):
        write_text(sys.stderr, "\n" * mid_line + text)
    return bool(text)


def say_output_was_missed(job: Job) -> None:
    say(
        f"the output above is not whole: {(missing_output(job) or ['the store has lost some'])[0]}. "
        f"Job {job.id} itself {'is ' * (not job.finished)}{'was ' * (job.state == 'cancelled')}{job.state}"
    )


def open_trace(path: Path | None, name: str) -> contextlib.AbstractContextManager[TraceWriter | None]:
    """Opened early, so that a bad path is known before any waiting."""
    return contextlib.nullcontext() if path is None else TraceWriter(path, name)


def fetch_trace(client: Client, job: Job, writer: TraceWriter) -> None:
    for rank, events in client.trace(job.id):
        if not events:
            say(f"the middle of rank {rank}'s trace is missing: it went over the broker's --trace-limit")
        writer.add(rank, events)
