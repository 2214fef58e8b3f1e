"""Checks what a client submits, and turns it into what workers run."""

import hashlib
import signal

import msgspec
from msgspec import structs

from tagwire_broker.api import protocol
from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_NAME_CHARACTERS, MAX_SPEC_BYTES, MAX_SUBMITTED_RANKS
from tagwire_broker.api.models import Job, JobSpec
from tagwire_common.job_options import FIELDS, InvalidOption, check_options
from tagwire_common.programs import program_length
from tagwire_common.spec import TERMINAL_VARIABLES, BundleRef, Program, RunOptions, RunSpec, Terminal

_MOST_NOTES = 10


def signal_name(text: str) -> str:
    """SIGUSR1, from that or from USR1, usr1 or its number on Linux."""
    name = "SIG" + text.upper().removeprefix("SIG")
    for each in signal.Signals:
        if signal.Signals.__members__.get(name) is each or text == str(each.value):
            return each.name
    raise Rejected(f"{text!r} is not a signal; give a name such as USR1, TERM, STOP or CONT")


_OPTIONS_IN_EVERY_FINGERPRINT = {
    *("transport", "eager_limit", "receive_budget", "timeout", "grace", "cpus_per_rank", "bind_to"),
    *("on_failure", "on_deadlock", "stdin", "trace"),
}


def fingerprint(key: str, spec: RunSpec) -> str:
    """Tells a repeated submission from another job under its key. It may come from another terminal or user."""
    env = {name: value for name, value in spec.options.env.items() if name not in TERMINAL_VARIABLES}
    options = structs.replace(spec.options, env=env, terminal=Terminal())
    fields = msgspec.to_builtins(structs.replace(spec, options=options, owner="", resumed_without=[]))
    # Fingerprints are stored, so an option that was added later must not change those of the jobs that leave it alone.
    for name in FIELDS.keys() - _OPTIONS_IN_EVERY_FINGERPRINT:
        if getattr(options, name) == FIELDS[name].default:
            fields.get("options", {}).pop(name, None)
    return hashlib.sha256(msgspec.json.encode([key, fields], order="sorted")).hexdigest()


def checked(spec: JobSpec, bundle: BundleRef | None) -> RunSpec:
    if not 1 <= spec.ranks <= MAX_SUBMITTED_RANKS:
        raise Rejected(f"a job has from 1 to {MAX_SUBMITTED_RANKS} ranks, not {spec.ranks}")
    if not spec.command or not spec.command[0] or spec.command == ["-m"]:
        raise Rejected("the job has no program to run")
    for what, text in (("name", spec.name), ("owner", spec.owner)):
        if len(text) > MAX_NAME_CHARACTERS:
            raise Rejected(f"a job's {what} has at most {MAX_NAME_CHARACTERS} characters, not {len(text)}")
    paths = [each or "" for each in (spec.directory, spec.stdin_file, spec.python, spec.requirements)]
    paths += bundle.path if bundle else []
    if any("\0" in text for text in (*spec.command, *spec.env, *spec.env.values(), *paths)):
        raise Rejected("a command, a folder or a variable cannot hold a NUL character")
    for name in spec.env:
        if not name or "=" in name:
            raise Rejected(f"{name.partition('=')[0]!r} has no name or an `=` in its name, so it is not a variable")
    if (nbytes := len(msgspec.msgpack.encode(spec))) > MAX_SPEC_BYTES:
        raise Rejected(f"the job's command and environment take {nbytes} bytes, over the limit of {MAX_SPEC_BYTES}")
    chosen = structs.asdict(spec.options)
    try:
        check_options(chosen, spec.ranks)
    except InvalidOption as error:
        raise Rejected(f"the option {error}") from None
    options = RunOptions(**chosen, env=spec.env, stdin_file=spec.stdin_file, terminal=spec.terminal)
    program = Program(spec.command, spec.ranks, cwd=spec.directory)
    return RunSpec(
        programs=[program],
        name=spec.name,
        options=options,
        bundle=bundle,
        owner=spec.owner,
        python=spec.python or None,
        requirements=spec.requirements or None,
    )


def repeated(job: Job, stored: RunSpec | None, request: protocol.Rerun) -> RunSpec:
    """`stored` is the job's, with the names of its variables but not their values."""
    if stored is None:
        raise Rejected(
            f"job {job.id} cannot be run again: it was started by `tagwire join`, "
            "or it ended before this store kept jobs' files; submit its program instead"
        )
    if missing := [name for name in stored.options.env if name not in request.env]:
        raise Rejected(
            f"job {job.id} had variables, whose values are not kept after a job, and these are missing: "
            f"{', '.join(missing)}; set them in your environment, or give them as in `-x {missing[0]}=VALUE`"
        )
    if request.resume and (not job.finished or job.results.storing):
        raise Rejected(f"job {job.id} cannot be resumed before it has ended; `tagwire cancel {job.id}` ends it")
    if request.resume and job.results.notes and not job.results.files:
        raise Rejected(f"job {job.id} cannot be resumed, since none of its results is stored: {job.results.notes[0]}")
    (program,) = stored.programs
    argv = program.argv if request.args is None else program.argv[: program_length(program.argv)] + request.args
    spec = JobSpec(
        ranks=program.ranks if request.ranks is None else request.ranks,
        command=argv,
        name=stored.name,
        options=stored.options.public,
        env=request.env,
        directory=program.cwd,
        stdin_file=stored.options.stdin_file,
        terminal=request.terminal,
        python=stored.python,
        requirements=stored.requirements,
        owner=request.owner,
    )
    notes = job.results.notes[:_MOST_NOTES] if request.resume else []
    lacking = [note if note in stored.resumed_without else f"resumed without some files: {note}" for note in notes]
    again = checked(spec, stored.bundle)
    return structs.replace(again, rerun_of=job.id, resumed=request.resume, resumed_without=lacking)
