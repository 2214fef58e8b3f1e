"""Turns a command line for Open MPI's or MPICH's launcher into a job."""

import os
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tagwire_cli.mpiexec import flags, values
from tagwire_cli.mpiexec.values import UsageError
from tagwire_common.job_options import FIELDS, InvalidOption, check_options
from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_common.programs import program_name
from tagwire_common.protocol.messages import Stream
from tagwire_common.spec import Program, RunOptions, RunSpec
from tagwire_common.system import cpus
from tagwire_common.units import parse_duration

_YES, _NO = ("1", "true", "yes", "on", "ulfm", "mpi"), ("0", "false", "no", "off", "none")
_MAPPINGS = ("", "slot", "node", "board", "socket", "package", "numa", "core", "hwthread", "seq", "rr", "dist")
_MOST_FILES = 16


class LocalJob(RunSpec, frozen=True, kw_only=True):
    """With what concerns only the launcher."""

    output_dir: str | None = None
    shows_output: bool = True
    """Besides keeping it in `output_dir`."""
    file_patterns: dict[Stream, str] = msgspec.field(default_factory=dict)
    prefix: str = ""
    timestamps: bool = False
    merges_streams: bool = False
    pid_file: str = ""


@dataclass
class _Section:
    """What stands between two colons."""

    argv: list[str] = field(default_factory=list)
    ranks: int | None = None
    slots: int | None = None
    env: dict[str, str] = field(default_factory=dict)
    inherit: list[str] | None = None
    cwd: str | None = None


class _Parser:
    def __init__(self, words: list[str]) -> None:
        self._words = list(words)
        self._options: dict[str, Any] = {}
        self._local: dict[str, Any] = {"file_patterns": {}}
        self._all = _Section()
        self._section = _Section()
        self._passed_on: list[str] = []
        self._unset: list[str] = []
        self._file_slots: int | None = None
        self._per_resource: tuple[int, str] | None = None
        self._files_read = 0
        self._option = ""

    def parse(self) -> LocalJob:
        if timeout := os.environ.get("MPIEXEC_TIMEOUT"):
            self._option = "MPIEXEC_TIMEOUT"
            self._options["timeout"] = self._seconds(timeout) or None
        if (universe := os.environ.get("MPIEXEC_UNIVERSE_SIZE", "")).isdecimal():
            self._options["universe_size"] = values.count("MPIEXEC_UNIVERSE_SIZE", universe)
        for variable, value in os.environ.items():
            self._option = variable
            if variable == "HYDRA_HOST_FILE":
                self._words[:0] = ["--hostfile", value]
            elif variable.startswith(("OMPI_MCA_", "PRTE_MCA_")):
                self._parameter(variable.partition("_MCA_")[2], value)
        sections = [self._read_section()]
        while self._words:
            self._words.pop(0)
            sections.append(self._read_section())
        programs = [self._program(section, alone=len(sections) == 1) for section in sections]
        options = RunOptions(env=self._all.env, **self._options)
        job = LocalJob(programs=programs, name=program_name(programs[0].argv), options=options, **self._local)
        if job.size > MAX_LOCAL_RANKS:
            raise UsageError(f"a job has at most {MAX_LOCAL_RANKS} ranks, not {job.size}")
        if job.output_dir is not None and job.file_patterns:
            raise UsageError("give either a folder for the output, or patterns for its files")
        try:
            check_options(self._options, job.size)
        except InvalidOption as error:
            raise UsageError(error.for_command_line) from None
        return job

    def _program(self, section: _Section, alone: bool) -> Program:
        slots = section.slots or (self._file_slots or cpus.usable_cores() if alone else 1)
        mapped = self._per_resource and self._per_resource[0] * values.resources("ppr", self._per_resource[1])
        ranks = section.ranks or self._all.ranks or mapped or max(1, slots // self._options.get("cpus_per_rank", 1))
        inherit = self._all.inherit if section.inherit is None else section.inherit
        if inherit is not None or self._unset:
            wanted = (*(os.environ if inherit is None else inherit), *self._passed_on)
            inherit = [name for name in wanted if name not in self._unset]
        return Program(section.argv, ranks, section.env, section.cwd or self._all.cwd, inherit)

    def _read_section(self) -> _Section:
        section = self._section = _Section()
        while self._words and self._words[0].startswith("-") and self._words[0] != "-m":
            word = self._words.pop(0)
            if word == "--":
                break
            self._option, has_value, value = word.partition("=")
            if has_value:
                self._words.insert(0, value)
            self._apply(self._option.lstrip("-"))
        while self._words and self._words[0] != ":":
            section.argv.append(self._words.pop(0))
        if section.argv in ([], ["-m"]) or not section.argv[0]:
            raise UsageError("no program to run")
        return section

    def _apply(self, name: str) -> None:
        if name in flags.SYNONYMS:
            other, _, value = flags.SYNONYMS[name].partition(" ")
            if value:
                self._words.insert(0, value.format(self._take()) if "{}" in value else value)
            name = other.lstrip("-")
        if name in flags.REFUSED:
            raise UsageError(f"{self._option} has no equal in tagwire-mpiexec: {flags.REFUSED[name]}")
        if name in flags.IGNORED:
            for _ in range(flags.IGNORED[name]):
                self._take()
        elif not any(
            apply(name)
            for apply in (self._placement, self._environment, self._streams, self._control, self._job_option)
        ):
            raise UsageError(f"unknown option {self._option}")

    def _placement(self, name: str) -> bool:
        option, section = self._option, self._section
        match name:
            case "n":
                section.ranks = values.count(option, self._take())
            case "host":
                section.slots = (section.slots or 0) + values.slots_of_hosts(option, self._take())
            case "hostfile":
                self._file_slots = values.slots_of_host_file(self._take())
            case "rankfile":
                self._rank_file(self._take())
            case "map-by":
                self._map_by(self._take())
            case "cpus-per-rank":
                self._options["cpus_per_rank"] = values.count(option, self._take())
            case "bind-to":  # Binding to anything wider than a core leaves the ranks of a small machine free.
                kind = self._take().lower().partition(":")[0]
                if kind not in ("none", "user", "rr"):
                    values.resources(option, kind)
                is_narrow = kind in ("core", "hwthread", "l1cache", "l2cache", "user", "rr")
                self._options["bind_to"] = "core" if is_narrow else "none"
            case "cpu-set":
                cpus.confine_to(values.cpu_list(option, self._take()))
            case _:
                return False
        return True

    def _map_by(self, policy: str) -> None:
        kind, *rest = policy.split(":")
        if kind.lower() == "ppr":
            if len(rest) < 2:
                raise UsageError(f"{self._option}: write it as ppr:N:node, not {policy!r}")
            each, resource, *rest = rest
            self._per_resource = (values.count(self._option, each), resource.lower())
        elif "=" in kind:
            rest.append(kind)
        elif kind.lower() not in (*_MAPPINGS, "rankfile") and not kind.lower().endswith("cache"):
            raise UsageError(f"{self._option}: {kind!r} is not a way to map ranks")
        for name, _, value in (word.partition("=") for part in rest for word in re.split(r",(?![0-9])", part)):
            match name.lower():
                case "pe":
                    self._options["cpus_per_rank"] = values.count(f"{self._option} PE", value)
                case "pe-list":
                    cpus.confine_to(values.cpu_list(self._option, value))
                case "file":
                    self._rank_file(value)
                case "nolocal":
                    self._apply("nolocal")

    def _rank_file(self, path: str) -> None:
        """Its number of ranks counts. They are bound to cores in order, whichever cores it names."""
        lines = values.lines_of(path)
        for line in lines:
            host = re.sub(r"(?i)^rank\s+\S+?\s*=\s*", "", line).partition(" ")[0]
            if host.lower() != "+n0":
                values.require_local(host)
        self._all.ranks = values.count(f"the number of ranks in {path}", str(len(lines)))
        self._options["bind_to"] = "core"

    def _environment(self, name: str) -> bool:
        scope = self._all if name.startswith("g") else self._section
        match name:
            case "x":
                self._export(self._take())
            case "env" | "genv":
                variable, has_value, value = self._take().partition("=")
                scope.env[self._variable(variable)] = value if has_value else self._take()
            case "envlist" | "genvlist":
                scope.inherit = [*(scope.inherit or ()), *self._take().split(",")]
            case "envnone" | "genvnone":
                scope.inherit = scope.inherit or []
            case "envall" | "genvall":
                scope.inherit = None if scope is self._all else list(os.environ)
            case "unset-env":
                self._unset.append(self._take())
            case "prepend-env" | "append-env":
                variable, _, separator = self._take().removesuffix("]").partition("[")
                self._extend(self._variable(variable), self._take(), separator or os.pathsep, name == "prepend-env")
            case "path":
                self._extend("PATH", self._take(), os.pathsep, in_front=True)
            case "wdir" | "gwdir":
                folder = self._take()
                if not os.path.isdir(folder):
                    raise UsageError(f"{self._option}: {folder} is not a folder")
                scope.cwd = os.path.abspath(folder)
            case "usize":
                if (size := self._take()).lower() not in ("system", "infinite"):
                    self._options["universe_size"] = values.count(self._option, size)
            case _:
                return False
        return True

    def _export(self, setting: str) -> None:
        variable, has_value, value = setting.partition("=")
        if has_value:  # It is for every program, but for one that is given another value.
            if self._all.env.setdefault(self._variable(variable), value) != value:
                self._section.env[variable] = value
        else:
            self._passed_on.append(self._variable(variable))

    def _extend(self, variable: str, value: str, separator: str, in_front: bool) -> None:
        parts = [self._all.env.get(variable, os.environ.get(variable)), value]
        self._all.env[variable] = separator.join(filter(None, reversed(parts) if in_front else parts))

    def _variable(self, name: str) -> str:
        if not name:
            raise UsageError(f"{self._option} needs a variable's name")
        return name

    def _streams(self, name: str) -> bool:
        match name:
            case "stdin":
                try:
                    self._options["stdin"] = FIELDS["stdin"].type(self._take().lower())
                except ValueError as error:
                    raise UsageError(f"{self._option}: {error}") from None
            case "output":
                for directive in self._take().split(","):
                    self._output(directive)
            case "output-dir":
                self._local["output_dir"] = self._take()
            case "output-filename":
                self._output(f"dir={self._take()}")
            case "outfile-pattern" | "errfile-pattern":
                self._local["file_patterns"]["stdout" if name.startswith("out") else "stderr"] = self._take()
            case "prepend-pattern":
                self._local["prefix"] = self._take()
            case "report-pid":
                self._local["pid_file"] = self._take()
            case _:
                return False
        return True

    def _output(self, directive: str) -> None:
        name, _, value = re.sub(r"(?i)(:(nocopy|copy|raw|nojobid))+$", "", directive).partition("=")
        match name.lower():
            case "tag" | "tag-detailed" | "tag-fullname" | "rank":
                self._options["tag_output"] = True
            case "timestamp":
                self._local["timestamps"] = True
            case "merge" | "merge-stderr-to-stdout":
                self._local["merges_streams"] = True
            case "dir" | "directory" | "file" | "filename" if value:
                self._local["output_dir"] = value
                self._local["shows_output"] = ":nocopy" not in directive.lower()
            case "raw":
                pass
            case _:
                raise UsageError(f"{self._option} takes tag, timestamp, merge or dir=FOLDER, not {directive!r}")

    def _control(self, name: str) -> bool:
        match name:
            case "timeout":
                self._options["timeout"] = self._seconds(self._take()) or None
            case "with-ft":
                self._options["on_failure"] = "continue" if self._yes(self._take()) else "abort"
            case "runtime-options":
                for directive, _, value in (each.lower().partition("=") for each in self._take().split(",")):
                    self._runtime_option(directive, value or "true")
            case "mca":
                self._parameter(self._take(), self._take())
            case "mca-file":
                for line in (line for path in self._take().split(",") for line in self._read(path)):
                    if line.startswith("-"):
                        self._words[:0] = self._split(line)
                    else:
                        self._parameter(*(part.strip() for part in line.partition("=")[::2]))
            case "app":
                sections = [self._split(line) for line in self._read(self._take())]
                self._words[:0] = [word for words in sections for word in (":", *words)][1:]
            case _:
                return False
        return True

    def _job_option(self, name: str) -> bool:
        """Those of `tagwire run` that the other MPIs have no word for."""
        option = next((each for each in FIELDS.values() if f"--{name}" in each.flags), None)
        if option is None or option.keeps_value_back:
            return False
        try:
            self._options[option.name] = option.type(self._take()) if option.type.metavar else True
        except ValueError as error:
            raise UsageError(f"{self._option}: {error}") from None
        return True

    def _runtime_option(self, directive: str, value: str) -> None:
        if directive in ("recoverable", "continuous", "error-nonzero-status"):
            if self._yes(value) != (directive == "error-nonzero-status"):
                self._options["on_failure"] = "continue"
        elif directive == "timeout":
            self._options["timeout"] = self._seconds(value) or None
        elif flags.IGNORED.get(directive) is None and directive not in ("notifyerrors", "fwd-environment"):
            raise UsageError(f"{self._option}: {directive} has no equal in tagwire-mpiexec")

    def _parameter(self, name: str, value: str) -> None:
        if name in flags.MCA_SYNONYMS:
            self._words[:0] = [flags.MCA_SYNONYMS[name], value]
        elif name in flags.MCA_SWITCHES:
            self._words[:0] = [flags.MCA_SWITCHES[name]] * self._yes(value)
        elif name == "mca_base_env_list":
            for setting in filter(None, value.split(";")):
                self._export(setting)
        elif name in ("orte_abort_on_non_zero_status", "prte_abort_on_non_zero_status"):
            self._runtime_option("error-nonzero-status", value)

    def _read(self, path: str) -> list[str]:
        self._files_read += 1
        if self._files_read > _MOST_FILES:
            raise UsageError(f"{self._option}: more than {_MOST_FILES} files of options; does {path} name itself?")
        return values.lines_of(path)

    def _split(self, line: str) -> list[str]:
        try:
            return shlex.split(line, comments=True)
        except ValueError as error:
            raise UsageError(f"{self._option}: {str(error).lower()} in {line!r}") from None

    def _yes(self, text: str) -> bool:
        if text.lower() not in (*_YES, *_NO):
            raise UsageError(f"{self._option} takes one of {', '.join((*_YES, *_NO))}, not {text!r}")
        return text.lower() in _YES

    def _seconds(self, text: str) -> float:
        try:
            return parse_duration(text)
        except ValueError as error:
            raise UsageError(f"{self._option}: {error}") from None

    def _take(self) -> str:
        if not self._words:
            raise UsageError(f"{self._option} lacks its value")
        return self._words.pop(0)


def parse(words: list[str]) -> LocalJob:
    """`--cpu-set` takes effect at once, since cores are counted within those CPUs."""
    return _Parser(words).parse()
