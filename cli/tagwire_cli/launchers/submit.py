"""`tagwire submit`."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_SUBMITTED_RANKS
from tagwire_broker.api.models import JobSpec
from tagwire_cli.display.output import amount, one_line, say, write_text
from tagwire_cli.launchers.parser import JobParser, whole_number
from tagwire_common.programs import program_name
from tagwire_common.units import rounded_size

if TYPE_CHECKING:
    from tagwire_broker.client.bundle import Bundle

DESCRIPTION = """Send a program to the cluster, and follow its output.

What the command needs of the project goes with it: its Python code, a src/ layout, and the files that its
arguments name, except for what git ignores. [tool.tagwire] in pyproject.toml can give defaults. The exit status
is the job's, and `tagwire fetch` gets the files that it writes. Ctrl-C leaves the job running."""
EXAMPLES = """
tagwire submit -n 4 program.py data/input.csv --its-own-flag
tagwire submit -n 8 --requirements requirements.txt -x API_KEY -m package.train
tagwire submit -n 8 --chdir /shared/project --python /shared/env bash run.sh
job=$(tagwire submit -n 4 --detach program.py) && tagwire wait $job && tagwire fetch $job
"""

_LEFT_OUT_NAMED = 10


def make_parser() -> JobParser:
    parser = JobParser("submit", "-n N [OPTION...]", DESCRIPTION, EXAMPLES)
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
    add("--requirements", metavar="FILE", help="Have each worker install these packages, once, with uv.")
    add("--python", metavar="PATH", help="An interpreter or an environment on the workers. (default: the worker's own)")
    add("--chdir", metavar="FOLDER", help="Run in this folder on a disk that the workers share, and ship nothing.")
    add("--dry-run", action="store_true", help="List what would be sent, and submit nothing.")
    add("-d", "--detach", action="store_true", help="Print the job's id and return at once.")
    add("--key", metavar="TEXT", help="Equal submissions with one key make one job, for safe retries.")
    add("--broker", metavar="HOST[:PORT]", help="(default: $TAGWIRE_BROKER, or the one on this machine)")
    return parser


def main(argv: list[str]) -> int:
    parser = make_parser()
    given, words = parser.parse_job(argv)

    from tagwire_broker.client.bundle import Project
    from tagwire_cli.display import following
    from tagwire_cli.display.progress import transfer_progress
    from tagwire_cli.display.results import warn_if_crowded

    files = None if given.detach or given.dry_run else parser.rank_files(given)
    terminal, looks = following.terminal_settings(not given.detach and not files)
    spec = JobSpec(
        ranks=given.ranks,
        command=words,
        name=given.name or program_name(words),
        options=parser.job_options(given).public,
        env=looks | given.env,
        directory=given.chdir,
        terminal=terminal,
        python=given.python,
        requirements=given.requirements,
    )
    project = Project.find()
    stdin = None if given.chosen.get("stdin") is None or given.dry_run else _read_stdin()
    spec, bundle = project.package(spec, given.include, stdin=stdin)
    if bundle:
        _name_what_is_left_out(bundle, None if given.dry_run else _LEFT_OUT_NAMED)
    if given.dry_run:
        _describe(spec, bundle)
        return 0
    trace = Path(given.trace) if given.trace and not given.detach else None
    with following.connect(given.broker) as client, following.open_trace(trace, spec.name) as writer:
        with transfer_progress("uploading") as progress:
            job = client.submit(spec, bundle, key=given.key, progress=progress)
        if given.detach:
            print(job.id, flush=True)
        warn_if_crowded(client)
        if not given.detach:
            return following.follow_to_end(client, job, given.tag_output, files, writer)
    if given.trace:
        say(f"get the trace with `tagwire wait --trace {given.trace} {job.id}`")
    if given.output_dir:
        say(f"get the files with `tagwire logs -f --output-dir {given.output_dir} {job.id}`")
    return 0


def _name_what_is_left_out(bundle: "Bundle", most: int | None) -> None:
    from tagwire_broker.client.bundle.selection import ENVIRONMENT, IGNORED, OUTSIDE, TOO_LARGE

    advice = {
        IGNORED: "; --include such a path itself to ship it",
        TOO_LARGE: "; put it on a disk that the workers share, and give its absolute path",
        OUTSIDE: "; nothing written there comes back. On a disk that the workers share, give its absolute path",
        ENVIRONMENT: "; use --requirements or --python",
    }
    for why in dict.fromkeys(bundle.left_out.values()):
        paths = [one_line(os.path.relpath(path)) for path, reason in bundle.left_out.items() if reason == why]
        shown = paths[:most]
        others = f" and {len(paths) - len(shown)} more, which --dry-run lists" * (len(paths) > len(shown))
        say(f"left out {why}: {', '.join(shown)}{others}{advice.get(why, '')}")


def _describe(spec: JobSpec, bundle: "Bundle | None") -> None:
    """The files go to stdout, and the rest to stderr."""
    sizes = bundle.sizes if bundle else {}
    write_text(sys.stdout, "".join(f"{rounded_size(sizes[name]):>10}  {one_line(name)}\n" for name in sorted(sizes)))
    facts = {
        "command": shlex.join(spec.command),
        "in": spec.directory,
        "imports from": ", ".join(bundle.path if bundle else ()),
        "python": spec.python,
        "requirements": spec.requirements,
    }
    lines = [f"  {label}: {one_line(value)}" for label, value in facts.items() if value]
    say("\n".join([f"would send {amount(len(sizes), sum(sizes.values())) if sizes else 'no files'}", *lines]))


def _read_stdin() -> bytes:
    """It travels with the job's files, which may wait in the queue long after this command has gone."""
    if sys.stdin is None:
        return b""
    if sys.stdin.isatty():
        say("reading the job's standard input; end it with Ctrl-D")
    return sys.stdin.buffer.read(MAX_BUNDLE_BYTES + 1)
