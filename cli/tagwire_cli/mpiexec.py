"""`tagwire-mpiexec`: starts a job from the command line that scripts and tools give `mpiexec` or `mpirun`."""

import os
import shlex
import socket
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tagwire._version import VERSION
from tagwire_worker.spec import MAX_RANKS, JobOptions, JobSpec, Program

_HELP = """\
usage: tagwire-mpiexec [OPTIONS] PROGRAM [ARG...] [: [OPTIONS] PROGRAM [ARG...]]...
       tagwire-mpiexec --install FOLDER

Runs a job on this machine, like `tagwire run`. Options take one dash or two.

For one program:
  -n, -np, -c N         the number of ranks (default: one for each core)
  -env NAME VALUE       sets a variable
  -wdir, -wd FOLDER     the working directory
For the whole job:
  -x NAME[=VALUE]       sets a variable, or passes it on
  -genv NAME VALUE      sets a variable
  -gwdir FOLDER         the working directory
  --tag-output, -l      starts each line with its rank
  --timeout SECONDS     ends the job after this long
  -host, -hostfile      accepted if they name only this machine

Options for placing and tuning ranks, such as --oversubscribe, --allow-run-as-root, --bind-to, --map-by and --mca, are
accepted and ignored.

--install FOLDER puts `mpiexec` and `mpirun` there. Put that folder first on PATH to use them."""

# Each name with the number of words that follow it.
_IGNORED = {
    **dict.fromkeys(["oversubscribe", "allow-run-as-root", "use-hwthread-cpus", "report-bindings", "q", "quiet"], 0),
    **dict.fromkeys(["genvall", "envall", "enable-x", "disable-x", "display-map", "v", "verbose"], 0),
    **dict.fromkeys(["bind-to", "map-by", "rank-by", "launcher", "iface", "usize", "genvlist", "envlist", "prefix"], 1),
    **dict.fromkeys(["mca", "gmca", "prtemca", "pmixmca"], 2),
}
_RANKS = ("n", "np", "c")
_RANKS_PER_HOST = ("N", "ppn", "npernode")
_MARK = "# Made by tagwire-mpiexec --install."


class UsageError(Exception):
    pass


@dataclass
class _Section:
    """What stands between two colons."""

    argv: list[str] = field(default_factory=list)
    ranks: int | None = None
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None


class _Parser:
    def __init__(self, words: list[str]) -> None:
        self._words = list(words)
        self._options: dict[str, Any] = {"env": {}}
        self._default = _Section()

    def parse(self) -> JobSpec:
        if timeout := os.environ.get("MPIEXEC_TIMEOUT"):
            self._options["timeout"] = _seconds("MPIEXEC_TIMEOUT", timeout)
        sections = [self._section()]
        while self._words:
            self._words.pop(0)
            sections.append(self._section())
        unstated = self._default.ranks or (len(os.sched_getaffinity(0)) if len(sections) == 1 else 1)
        programs = [Program(s.argv, s.ranks or unstated, s.env, s.cwd or self._default.cwd) for s in sections]
        return JobSpec(programs=programs, options=JobOptions(**self._options))

    def _section(self) -> _Section:
        section = _Section()
        while self._words and self._words[0].startswith("-") and self._words[0] != "-m":
            word = self._words.pop(0)
            if word == "--":
                break
            option, has_value, value = word.partition("=")
            if has_value:
                self._words.insert(0, value)
            self._apply(option, section)
        while self._words and self._words[0] != ":":
            section.argv.append(self._words.pop(0))
        if not section.argv:
            raise UsageError("no program to run")
        return section

    def _apply(self, option: str, section: _Section) -> None:
        name = option.lstrip("-")
        if name in _RANKS or name in _RANKS_PER_HOST:
            (section if name in _RANKS else self._default).ranks = _ranks(option, self._take(option))
        elif name in ("x", "genv", "env"):
            variable, has_value, value = self._take(option).partition("=")
            if not variable:
                raise UsageError(f"{option} needs a variable's name")
            # Ranks inherit the environment, so a bare `-x NAME` has nothing to do.
            if has_value or name != "x":
                env = section.env if name == "env" else self._options["env"]
                env[variable] = value if has_value else self._take(option)
        elif name in ("wdir", "wd", "gwdir"):
            folder = self._take(option)
            if not os.path.isdir(folder):
                raise UsageError(f"{option}: {folder} is not a folder")
            (self._default if name == "gwdir" else section).cwd = os.path.abspath(folder)
        elif name in ("tag-output", "l", "prepend-rank"):
            self._options["tag_output"] = True
        elif name == "timeout":
            self._options["timeout"] = _seconds(option, self._take(option))
        elif name in ("H", "host", "hosts"):
            _require_local(self._take(option).split(","))
        elif name in ("f", "hostfile", "machinefile"):
            lines = (line.partition("#")[0].split() for line in _read(self._take(option)).splitlines())
            _require_local([words[0] for words in lines if words])
        elif name in _IGNORED:
            for _ in range(_IGNORED[name]):
                self._take(option)
        else:
            raise UsageError(f"unknown option {option}")

    def _take(self, option: str) -> str:
        if not self._words:
            raise UsageError(f"{option} lacks its value")
        return self._words.pop(0)


def _ranks(option: str, text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_RANKS):
        raise UsageError(f"{option} takes a number from 1 to {MAX_RANKS}, not {text!r}")
    return int(text)


def _seconds(option: str, text: str) -> float | None:
    if not text.replace(".", "", 1).isdecimal():
        raise UsageError(f"{option} takes a number of seconds, not {text!r}")
    return float(text) or None


def _read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _require_local(hosts: list[str]) -> None:
    here = socket.gethostname().lower()
    for host in (entry.partition(":")[0] for entry in hosts):
        if host.lower() not in ("localhost", "127.0.0.1", here, here.partition(".")[0]):
            raise UsageError(f"{host} is not this machine; `tagwire submit` and `tagwire join` run jobs on several")


def parse(words: list[str]) -> JobSpec:
    return _Parser(words).parse()


def install(folder: Path) -> None:
    """Writes `mpiexec` and `mpirun` scripts, but never over another MPI's."""
    scripts = [folder / "mpiexec", folder / "mpirun"]
    for script in scripts:
        if script.is_symlink() or (script.exists() and _MARK.encode() not in script.read_bytes()):
            raise UsageError(f"{script} exists and is not tagwire's; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for script in scripts:
        script.write_text(f'#!/bin/sh\n{_MARK}\nexec {shlex.quote(sys.executable)} -P -m tagwire_cli.mpiexec "$@"\n')
        script.chmod(0o755)
    print(f'export PATH={shlex.quote(str(folder.absolute()))}:"$PATH"')


def _run(words: list[str]) -> int:
    first = words[0] if words else ""
    if first in ("-h", "-help", "--help"):
        print(_HELP)
    elif first in ("-V", "-version", "--version"):
        print(f"mpiexec (tagwire) {VERSION}")
    elif first == "--install":
        if len(words) != 2:
            raise UsageError("--install takes one folder")
        install(Path(words[1]))
    else:
        spec = parse(words)
        from tagwire_cli.launcher import launch

        return launch(spec)
    return 0


def main() -> None:
    from tagwire.errors import Error

    try:
        sys.exit(_run(sys.argv[1:]))
    except UsageError as error:
        print(f"tagwire-mpiexec: {error} (see --help)", file=sys.stderr)
        sys.exit(2)
    except (Error, OSError) as error:
        print(f"tagwire-mpiexec: {error}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
