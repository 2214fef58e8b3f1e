"""Finds what a command line needs of the project."""

import contextlib
import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from tagwire_broker.api.limits import MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.code import Code
from tagwire_broker.client.bundle.selection import Selection
from tagwire_common.programs import is_script, program_length

_LONGEST_PATH = 4096


def select_program(selection: Selection, code: Code, command: list[str]) -> list[str]:
    """Returns the command as the job is to run it, with the program under its name in the job's folder."""
    command = list(command)
    at = program_length(command) - 1
    if command[0] == "-m" and command[2:] and at == 1 and is_script(command[2]) and _is_file(selection, command[2]):
        at = 2  # Some other module that runs a program.
        code.add_folder(selection.locate("."))
    if command[at - 1 : at] not in (["-m"], ["-c"]) and _is_ours(selection, command[at]):
        name, folder = selection.add_program(Path(command[at]))
        code.add_folder(folder)
        command[at] = as_command(name) if at == 0 or name.startswith("-") else name
    else:
        code.add_folder(selection.locate("."))
    for flag, word in pairwise(command):
        if flag == "-m":
            code.add_module_name(word)
        elif flag == "-c":
            for name in re.findall(r"\w+", word):
                code.add_module_name(name)
    return command


def select_arguments(selection: Selection, code: Code, command: list[str]) -> None:
    """A path may be a whole word, or follow `=`, `@` or a comma in one. A pattern stands for what it matches."""
    words = command[1:]
    for flag, text in pairwise(command):
        if flag == "-c":
            with contextlib.suppress(ValueError):
                words += [word.rstrip(";") for word in shlex.split(text)]
    for word in dict.fromkeys(path for each in words for path in _paths_in(selection, each)):
        selection.offer(word)
        if is_script(word) and selection.locate(word) in selection.files.values():
            code.add_folder(selection.locate(word).parent)


def as_command(name: str) -> str:
    """Other names could be taken for an option, or for a command on PATH."""
    return name if (is_script(name) or name.startswith("../")) and not name.startswith("-") else f"./{name}"


def _is_file(selection: Selection, word: str) -> bool:
    return os.path.isfile(selection.locate(word))


def _is_ours(selection: Selection, word: str) -> bool:
    """Whether the word names a program to ship, and not one that the workers have."""
    if is_script(word):
        return _is_file(selection, word) or os.sep in word or not shutil.which(word)
    if os.path.isabs(word):
        return os.path.isfile(word) and Path(word).parent.name not in ("bin", "sbin", "libexec")
    return _is_file(selection, word) or os.sep in word


def _paths_in(selection: Selection, word: str) -> Iterator[str]:
    if not word or "\0" in word:
        return
    if os.path.exists(selection.locate(word)):
        yield word
        return
    value = word.partition("=")[2]
    pieces = [value] if value and os.path.exists(selection.locate(value)) else re.split(r"[=,@]|::", word)
    for piece in pieces:
        if piece and len(piece) < _LONGEST_PATH and not piece.startswith("-"):
            yield piece
            if re.search(r"[*?[]", piece) and re.search(r"[/.]", piece) and not os.path.isabs(piece):
                found = glob.iglob(piece, root_dir=selection.locate("."), recursive=True)
                yield from sorted(islice(found, MAX_BUNDLE_FILES + 1))
