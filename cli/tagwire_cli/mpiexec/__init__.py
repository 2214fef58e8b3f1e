"""`tagwire-mpiexec`: starts a job from the command line that scripts and tools give `mpiexec` or `mpirun`."""

import os
import shlex
import sys
import time
from functools import partial
from pathlib import Path

from tagwire_broker.api.errors import Rejected
from tagwire_cli.mpiexec.parser import LocalJob, parse
from tagwire_cli.mpiexec.values import UsageError
from tagwire_common.errors import Error
from tagwire_common.statuses import BAD_USAGE, OWN_FAILURE
from tagwire_common.system.machine import explain
from tagwire_common.version import VERSION
from tagwire_worker.foreground.rank_files import RankFiles

__all__ = ["UsageError", "main", "parse"]

_HELP = """\
usage: tagwire-mpiexec [OPTIONS] PROGRAM [ARG...] [: [OPTIONS] PROGRAM [ARG...]]...
       tagwire-mpiexec --install FOLDER

Runs a job on this machine, like `tagwire run`, from a command line for Open MPI or MPICH. Options take one dash or two.

For one program:
  -n, -np, -c N              the number of ranks (default: the slots given below, or one for each core)
  -env NAME VALUE            sets a variable
  -wdir, -wd FOLDER          the working directory
  -host, -hostfile           name this machine, and give its slots
For the whole job:
  -N, -ppn N                 the number of ranks, as does --map-by ppr:N:node
  -x NAME[=VALUE]            sets a variable, or passes it on; so does -genv NAME VALUE
  --cpus-per-rank N          each rank's threads, as does --map-by slot:PE=N
  --bind-to core|none        keeps each rank on cores of its own
  --stdin RANK|none          the rank that reads standard input
  --tag-output, -l           starts each line with its rank
  --output-dir FOLDER        also keeps each rank's output there, as does --output-filename
  -outfile-pattern NAME      sends stdout to files, with %r for the rank; -errfile-pattern sends stderr
  --with-ft ulfm             lets the other ranks carry on when one dies, as does -disable-auto-cleanup
  --timeout SECONDS          ends the job after this long
  --grace SECONDS            for ranks that handle SIGTERM, when the job is stopped from outside (default: 30)
  --app, -configfile FILE    reads the programs from a file, one on each line

The other job options of `tagwire run` work too, except --trace.

Options that only tune or report on another MPI, such as --oversubscribe and most of --mca, are ignored. One that would
change the result, and has no equal here, is refused.

--install FOLDER puts `mpiexec` and `mpirun` there. `tagwire shims install` puts them in this Python environment."""


def _run(words: list[str]) -> int:
    first = words[0].lstrip("-") if words and words[0].startswith("-") else ""
    if first in ("h", "help"):
        print(_HELP)
    elif first in ("V", "version", "info"):
        print(f"mpiexec (tagwire) {VERSION}")
    elif first == "install":
        if len(words) != 2:
            raise UsageError("--install takes one folder")
        from tagwire_cli.shims import install_commands

        install_commands(Path(words[1]))
        print(f'export PATH={shlex.quote(os.path.abspath(words[1]))}:"$PATH"')
    else:
        return _launch(parse(words))
    return 0


def _launch(job: LocalJob) -> int:
    from tagwire_cli.launchers.local_job import launch

    if job.merges_streams:
        os.dup2(1, 2)
    if job.pid_file in ("-", "+"):
        print(os.getpid(), file=sys.stdout if job.pid_file == "-" else sys.stderr, flush=True)
    elif job.pid_file:
        Path(job.pid_file).write_text(f"{os.getpid()}\n")
    return launch(job, files=_files(job), prefix=partial(_prefix, job) if job.prefix or job.timestamps else None)


def _files(job: LocalJob) -> RankFiles | None:
    if job.output_dir is not None:
        try:
            return RankFiles.in_folder(job.output_dir, job.shows_output, job.merges_streams)
        except OSError as error:
            raise UsageError(f"cannot write to {job.output_dir}: {error.strerror}") from None
    for path in (_fill(pattern, 0) for pattern in job.file_patterns.values()):
        if not os.access(os.path.dirname(path) or os.curdir, os.W_OK):
            raise UsageError(f"cannot write {path}: its folder is missing or not writable")
    paths = {stream: partial(_fill, pattern) for stream, pattern in job.file_patterns.items()}
    return RankFiles(paths, also_shown=False) if paths else None


def _prefix(job: LocalJob, rank: int) -> bytes:
    text = _fill(job.prefix or "[%r] " * job.options.tag_output, rank)
    return os.fsencode(time.strftime("[%Y-%m-%d %H:%M:%S] ") * job.timestamps + text)


def _fill(pattern: str, rank: int) -> str:
    """MPICH's placeholders. On one machine there is one group of processes, and one proxy."""
    values = {"%r": str(rank), "%h": os.uname().nodename, "%g": "0", "%p": "0"}
    parts = pattern.split("%%")
    for placeholder, value in values.items():
        parts = [part.replace(placeholder, value) for part in parts]
    return "%".join(parts)


def main() -> None:
    try:
        sys.exit(_run(sys.argv[1:]))
    except (UsageError, Rejected) as error:
        print(f"tagwire-mpiexec: {error} (see --help)", file=sys.stderr)
        sys.exit(BAD_USAGE)
    except (Error, OSError) as error:
        print(f"tagwire-mpiexec: {explain(error)}", file=sys.stderr)
        sys.exit(OWN_FAILURE)
