"""The example programs, and the way from a submission to a job."""

import ast
import re
import shlex
from functools import cache
from importlib.resources import files

from msgspec import structs

from tagwire_broker import Client
from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_NAME_CHARACTERS
from tagwire_broker.api.models import Job, JobSpec
from tagwire_broker.client.bundle import Bundle
from tagwire_common.programs import is_script, program_name
from tagwire_dashboard.models import Example, JobSettings, Rerun, Script, Submission

_EXAMPLES = ("ring", "waves", "mandelbrot", "shuffle", "wrong_tag", "mistakes", "slow_ring")
_OPTIONS = {"mistakes": {"check": True}, "slow_ring": {"profile": True}}
_QUOTED = re.compile(r"""\\.|'[^']*'|("(?:\\.|[^"\\])*")""")
_ESCAPED = re.compile(r"(\\\\)|\\([$`])")


@cache
def examples() -> dict[str, Example]:
    """An example's docstring is its title, a blank line and its summary."""
    found = {}
    for name in _EXAMPLES:
        source = (files("tagwire_dashboard") / "examples" / f"{name}.py").read_text("utf-8")
        title, _, summary = (ast.get_docstring(ast.parse(source)) or "").partition("\n\n")
        options = _OPTIONS.get(name, {})
        found[name] = Example(name, title.removesuffix("."), " ".join(summary.split()), f"{name}.py", source, options)
    return found


def split_arguments(line: str) -> list[str]:
    """By a POSIX shell's rules for quotes and backslashes. Nothing is expanded."""
    # Within double quotes a shell drops the backslash before $ and `, and shlex does not.
    line = _QUOTED.sub(lambda part: _ESCAPED.sub(r"\1\2", part[0]) if part[1] else part[0], line)
    try:
        return shlex.split(line)
    except ValueError as error:
        fault = "have a quote that is never closed" if "quotation" in str(error) else "end in a lone backslash"
        raise Rejected(f"the arguments {fault}") from None


def submit(client: Client, submission: Submission) -> Job:
    script = _script_of(submission)
    bundle = Bundle.of_files({script.filename: script.source.encode()})
    spec = spec_of(submission, [script.filename, *submission.args])
    named = structs.replace(spec, name=submission.name or script.filename.removesuffix(".py"))
    return client.submit(named, bundle, key=submission.key)


def rerun(client: Client, job_id: str, wanted: Rerun) -> Job:
    """`env` is always passed, or the client would take the values from the dashboard's own environment."""
    job = client.job(job_id)
    if missing := [name for name in job.variables if name not in wanted.env]:
        raise Rejected(f"the values of a job's variables are not kept, so give {', '.join(missing)} again in `env`")
    return client.rerun(
        job,
        ranks=wanted.ranks,
        args=wanted.args,
        resume=wanted.resume,
        env=wanted.env,
        key=wanted.key,
        owner=wanted.owner,
    )


def spec_of(settings: JobSettings, command: list[str], **places: str | None) -> JobSpec:
    name = settings.name or program_name(command)[:MAX_NAME_CHARACTERS]
    spec = JobSpec(
        ranks=settings.ranks,
        command=command,
        name=name,
        options=settings.options,
        env=settings.env,
        owner=settings.owner,
    )
    return structs.replace(spec, **places)


def _script_of(submission: Submission) -> Script:
    if (submission.example is None) == (submission.script is None):
        raise Rejected("give either `example` or `script`")
    if submission.script is None:
        example = examples().get(submission.example or "")
        if example is None:
            raise Rejected(f"there is no such example; choose from {', '.join(_EXAMPLES)}")
        return Script(example.filename, example.source)
    name = submission.script.filename
    has_folder = "/" in name or "\\" in name
    if not is_script(name) or name.startswith("-") or has_folder or not name.isprintable():
        raise Rejected(f"{name!r} is not a script's name; it must end in .py, have no folder, and not start with -")
    return submission.script
