"""Checks what a client submits, and turns it into what workers run."""

import math

import msgspec
from msgspec import structs

from tagwire_broker.errors import Rejected
from tagwire_broker.limits import MAX_NAME_CHARACTERS, MAX_RANKS, MAX_SPEC_BYTES
from tagwire_broker.models import JobSpec
from tagwire_worker import spec as runnable


def checked(spec: JobSpec, bundle: runnable.Bundle | None) -> runnable.JobSpec:
    if not 1 <= spec.ranks <= MAX_RANKS:
        raise Rejected(f"a job has from 1 to {MAX_RANKS} ranks, not {spec.ranks}")
    if not spec.command or not spec.command[0] or spec.command == ["-m"]:
        raise Rejected("the job has no program to run")
    if len(spec.name) > MAX_NAME_CHARACTERS:
        raise Rejected(f"a job's name has at most {MAX_NAME_CHARACTERS} characters, not {len(spec.name)}")
    if any("\0" in text for text in (*spec.command, *spec.env, *spec.env.values(), spec.directory or "")):
        raise Rejected("a command, a folder or a variable cannot hold a NUL character")
    for name in spec.env:
        if not name or "=" in name:
            raise Rejected(f"{name.partition('=')[0]!r} has no name or an `=` in its name, so it is not a variable")
    if spec.options.timeout is not None and not 0 < spec.options.timeout < math.inf:
        raise Rejected(f"a timeout is a positive number of seconds, not {spec.options.timeout}")
    if (nbytes := len(msgspec.msgpack.encode(spec))) > MAX_SPEC_BYTES:
        raise Rejected(f"the job's command and environment take {nbytes} bytes, over the limit of {MAX_SPEC_BYTES}")
    try:
        options = msgspec.convert({**structs.asdict(spec.options), "env": spec.env}, runnable.JobOptions)
    except msgspec.ValidationError as error:
        raise Rejected(f"invalid job options: {error}") from None
    program = runnable.Program(spec.command, spec.ranks, cwd=spec.directory)
    return runnable.JobSpec(programs=[program], name=spec.name, options=options, bundle=bundle)
