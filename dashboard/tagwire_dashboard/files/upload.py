"""Takes a project over HTTP: a line of JSON that says what to run, and then a tar archive of its folder."""

import errno
import os
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, Self

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from tagwire_broker import Client, Project
from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES, MAX_REQUEST_BYTES
from tagwire_broker.api.models import Job
from tagwire_broker.client.bundle.command import as_command
from tagwire_broker.client.bundle.sizes import Sizes
from tagwire_broker.client.bundle.walking import NEVER_SHIPPED
from tagwire_common.files.names import is_inside
from tagwire_common.programs import is_script
from tagwire_dashboard import programs
from tagwire_dashboard.models import ProjectSubmission
from tagwire_dashboard.msgspec_routes import decode, limited
from tagwire_dashboard.problems import Refusal

LARGEST_UPLOAD = MAX_BUNDLE_BYTES + (64 << 20)
"""With room for the archive's headers."""

_MOST_MEMBERS = 5 * MAX_BUNDLE_FILES
_DEEPEST = 100
_PROGRAM_MARKS = (b"#!", b"\x7fELF")


class _Member(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        """tarfile takes a missing or damaged header for the end, and a job would run with a part of its files."""
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # The block of zeros that does end an archive.
                raise
            raise tarfile.ReadError(error) from None


async def submit(client: Client, request: Request) -> Job:
    try:
        with tempfile.TemporaryFile() as body:
            async for piece in limited(request, LARGEST_UPLOAD):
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
        _unpack(body, folder)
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


def _unpack(archive: IO[bytes], folder: Path) -> None:
    """Only files and folders are made, so no name can lead outside by way of a link."""
    sizes = Sizes()
    try:
        with tarfile.open(fileobj=archive, mode="r|*", encoding="utf-8", tarinfo=_Member) as members:
            for count, member in enumerate(members):
                if count == _MOST_MEMBERS:
                    raise Refusal(f"the archive has over {_MOST_MEMBERS:,} entries")
                name = PurePosixPath(member.name)
                if name.parts and not NEVER_SHIPPED.intersection(name.parts):
                    _check(name, member)
                    if member.isfile():
                        sizes.add(name, member.size)
                    _write(folder, name, member, members.extractfile(member))
    except (tarfile.TarError, zlib.error, EOFError, ValueError):
        raise Refusal("what follows the line of JSON is not a whole tar archive") from None


def _check(name: PurePosixPath, member: tarfile.TarInfo) -> None:
    if not is_inside(os.fsencode(name)):
        raise Refusal(f"{member.name!r} is not a path within the folder")
    if len(name.parts) > _DEEPEST:
        raise Refusal(f"{member.name!r} is more than {_DEEPEST} folders deep")
    if not member.isfile() and not member.isdir():
        raise Refusal(
            f"{member.name!r} is a link or a special file; leave it out, or pack with `tar -h --hard-dereference`"
        )


def _write(folder: Path, name: PurePosixPath, member: tarfile.TarInfo, source: IO[bytes] | None) -> None:
    """A browser cannot tell a file's mode, and gives 0. Then a file is executable if it starts like a program."""
    path = folder / name
    try:
        (path.parent if source else path).mkdir(parents=True, exist_ok=True)
        if source is None:
            return
        with path.open("wb") as file:
            file.write(start := source.read(4))
            shutil.copyfileobj(source, file)
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise Refusal(f"the archive has both a file and a folder on the way to {member.name!r}") from None
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise Refusal(f"the name {member.name!r} is too long") from None
    is_program = member.mode & 0o100 if member.mode else start.startswith(_PROGRAM_MARKS)
    path.chmod(0o700 if is_program else 0o600)
