"""Runs a program's source under `tagwire run`."""

import tempfile
import textwrap
from pathlib import Path

from support.processes import TAGWIRE, Process

TRANSPORT_FLAGS = {"auto": [], "zmq": ["--transport", "zmq"], "mixed": ["--workers", "2"]}


def write_program(folder, source):
    """The path of `source`, which is a path already or else text to dedent and save in a new folder."""
    if isinstance(source, Path):
        return source
    path = Path(tempfile.mkdtemp(dir=folder, prefix="program-"), "program.py")
    path.write_text(textwrap.dedent(source))
    return path


class Jobs:
    def __init__(self, folder):
        self._folder = folder

    def start(self, source, n=2, *flags, args=(), transport="auto", **options):
        program = write_program(self._folder, source)
        return Process([TAGWIRE, "run", "-n", n, *TRANSPORT_FLAGS[transport], *flags, program, *args], **options)

    def run(self, source, n=2, *flags, timeout=60, check=True, **options):
        with self.start(source, n, *flags, **options) as process:
            result = process.wait(timeout)
        return result.check() if check else result
