"""Takes a project over HTTP: a line of JSON that says what to run, and then a tar archive of its folder."""

import os
import tempfile
from pathlib import Path
from typing import IO

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from tagwire_broker import Client, Project
from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_REQUEST_BYTES
from tagwire_broker.api.models import Job
from tagwire_broker.client.bundle.command import as_command
from tagwire_common.programs import is_script
from tagwire_dashboard import programs
from tagwire_dashboard.files import unpacking
from tagwire_dashboard.models import ProjectSubmission
from tagwire_dashboard.msgspec_routes import decode, limited
from tagwire_dashboard.problems import Refusal


async def submit(client: Client, request: Request) -> Job:
    try:
        with tempfile.TemporaryFile() as body:
            async for piece in limited(request, unpacking.LARGEST_ARCHIVE):
                await run_in_threadpool(body.write, piece)
            return await run_in_threadpool(_submit, client, body)
    except OSError as error:
        raise HTTPException(507, f"the dashboard cannot unpack the folder: {error.strerror or error}") from None


def _submit(client: Client, body: IO[bytes]) -> Job:
    body.seek(0)
    line = body.readline(MAX_REQUEST_BYTES)
    if not line.startswith(b"{") or not line.rstrip(b" \r\n").endswith(b"}"):
        raise Refusal("the request must be one line of JSON, and then a tar archive of the folder")
    submission = decode(line, ProjectSubmission)
    with tempfile.TemporaryDirectory(prefix="tagwire-upload-") as temporary:
        folder = Path(temporary)
        unpacking.unpack(body, folder)
        spec = programs.spec_of(
            submission,
            _command(submission, folder),
            directory=submission.directory or None,
            python=submission.python,
            requirements=submission.requirements,
        )
        try:
            spec, bundle = Project.at(folder).package_all(spec)
        except Rejected as error:
            about_requirements = str(error).startswith(f"{spec.requirements}:")
            raise Refusal(
                str(error).replace(f"{folder}/", ""), "requirements" if about_requirements else None
            ) from None
    if not bundle.names:
        raise Refusal("the archive has no files")
    return client.submit(spec, bundle, key=submission.key)


def _command(submission: ProjectSubmission, folder: Path) -> list[str]:
    """As the job is to run it. A mistake in a path is found here, and not only after the wait in the queue."""
    first, *rest = submission.command
    start = folder / (submission.directory or "")
    if not os.path.isdir(start) or not Path(os.path.normpath(start)).is_relative_to(folder):
        raise Refusal(f"the folder has no folder named {submission.directory!r} to start in", "directory")
    if os.path.isabs(first):
        return submission.command
    program = Path(os.path.normpath(start / first))
    if program.is_relative_to(folder) and os.path.isfile(program):
        return [as_command(os.path.normpath(first)), *rest]
    if is_script(first) or "/" in first:
        raise Refusal(f"the folder has no program named {first!r}", "command")
    return submission.command
