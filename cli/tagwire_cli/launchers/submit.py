"""`tagwire submit`."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_SUBMITTED_RANKS
from tagwire_broker.api.models import JobSpec
from tagwire_cli.display.output import say
from tagwire_cli.launchers.parser import JobParser, whole_number
from tagwire_common.spec import TERMINAL_VARIABLES, Terminal
from tagwire_common.statuses import OWN_FAILURE
from tagwire_worker.foreground.signals import own_terminal

DESCRIPTION = """Send a program to the cluster, and follow its output.

The Python modules and packages beside the program go with it, except for virtual environments and what git
ignores. The exit status is the job's. Ctrl-C leaves the job running."""
EXAMPLES = """
tagwire submit -n 4 program.py --its-own-flag
tagwire submit -n 8 --include data/ -x API_KEY train.py data/input.csv
job=$(tagwire submit -n 4 --detach program.py) && tagwire wait $job
"""

_LARGE_UPLOAD_BYTES = 4 << 20
_STDIN_FILE = ".tagwire-stdin"


def make_parser() -> JobParser:
    parser = JobParser("submit", "-n N [OPTION...]", DESCRIPTION, EXAMPLES, "[-m MODULE] PROG.py [ARG...]")
    add = parser.add_argument
    add(
        "-n",
        "-np",
        "--ranks",
        type=whole_number(1, MAX_SUBMITTED_RANKS),
        required=True,
        metavar="N",
        help="How many ranks.",
    )
    add(
        "--include",
        action="append",
        default=[],
        metavar="PATH",
        help="Ship this file or folder too. It may be repeated.",
    )
    add("-d", "--detach", action="store_true", help="Print the job's id and return at once.")
    add("--key", metavar="TEXT", help="Equal submissions with one key make one job, for safe retries.")
    add("--broker", metavar="HOST[:PORT]", help="(default: $TAGWIRE_BROKER, or the one on this machine)")
    return parser


def main(argv: list[str]) -> int:
    parser = make_parser()
    given, words = parser.parse_job(argv)
    module = words[:2] if words[0] == "-m" else []
    if module == words:
        parser.error("-m MODULE needs a program after it: submit ships a file, and the modules beside it")
    program, *arguments = words[len(module) :]
    if re.fullmatch(r"python[\d.]*", os.path.basename(program)) and arguments:
        parser.error(f"leave out `{program}`: give the program itself, which the workers run with their Python")
    options = parser.job_options(given).public

    from tagwire_broker.client.bundle import Bundle
    from tagwire_cli.display import following

    files = None if given.detach else parser.rank_files(given)
    stdin = {} if given.chosen.get("stdin") is None else {_STDIN_FILE: _read_stdin()}
    bundle = Bundle.of_program(program, given.include, stdin)
    if bundle.left_out:
        others = f" and {len(bundle.left_out) - 1} more" if len(bundle.left_out) > 1 else ""
        say(f"left out what git ignores: {bundle.left_out[0]}{others}; --include such a path itself to ship it")
    command = [*module, bundle.program, *arguments]
    name = given.name or os.path.basename(program)
    terminal = Terminal() if given.detach or files else own_terminal()
    looks = {name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ and terminal != Terminal()}
    spec = JobSpec(
        ranks=given.ranks,
        command=command,
        name=name,
        options=options,
        env=looks | given.env,
        stdin_file=_STDIN_FILE if stdin else None,
        terminal=terminal,
    )
    trace = Path(given.trace) if given.trace and not given.detach else None
    with following.connect(given.broker) as client, following.open_trace(trace, name) as writer:
        with _upload_progress(bundle.nbytes) as progress:
            job = client.submit(spec, bundle, key=given.key, progress=progress)
        if given.detach:
            print(job.id)
            if given.trace:
                say(f"get the trace with `tagwire wait --trace {given.trace} {job.id}`")
            if given.output_dir:
                say(f"get the files with `tagwire logs -f --output-dir {given.output_dir} {job.id}`")
            return 0
        with client.reading(job.id):
            with following.attending(client, job):
                say(f"job {job.id} {f'is queued: {job.reason}' if job.state == 'queued' else 'submitted'}")
                if files:
                    files.create(range(job.ranks))
                printed = following.print_output(client.follow(job.id), given.tag_output, files)
                job = client.wait(job.id)
            if writer:
                following.fetch_trace(client, job, writer)
            following.print_ending(client, job, printed.mid_line, files)
    if printed.missed_output:
        following.say_output_was_missed(job)
        return OWN_FAILURE
    return job.exit_code or 0


def _read_stdin() -> bytes:
    """It travels with the job's files, which may wait in the queue long after this command has gone."""
    if sys.stdin is None:
        return b""
    if sys.stdin.isatty():
        say("reading the job's standard input; end it with Ctrl-D")
    return sys.stdin.buffer.read(MAX_BUNDLE_BYTES + 1)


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
