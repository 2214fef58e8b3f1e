"""Which files travel with a program, and under which names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from tagwire_broker.bundle.ignored import ignored_paths
from tagwire_broker.errors import Rejected

_NEVER_SHIPPED = {"__pycache__", ".git", ".hg", ".svn"}
_MODULE_SUFFIXES = {".py", ".so"}
_WORD = re.compile(r"[^\W\d]\w*")


class Selection:
    """Maps names in the job's folder to files here.

    The job's folder stands for the current one, so that relative paths mean the same in both. A program that is
    named by an absolute path, or lies outside the current folder, goes at the top.
    """

    def __init__(self, program: Path, include: Iterable[Path]) -> None:
        if not program.is_file():
            raise Rejected(f"{program}: {'is a folder, not a program' if program.is_dir() else 'no such program'}")
        self.files: dict[PurePosixPath, Path] = {}
        self.empty_folders: list[PurePosixPath] = []
        self.left_out: list[Path] = []
        """What git ignores within included folders."""
        source = program.resolve() if program.is_symlink() else Path(os.path.abspath(program))
        here = Path.cwd()
        root = here if not program.is_absolute() and source.is_relative_to(here) else source.parent
        self._roots = (root, here)
        self.program = self._name(source)
        self._add(self.program, source)
        self._add_modules(source)
        for path in include:
            self._include(path)

    def _name(self, path: Path) -> PurePosixPath:
        root = next((root for root in self._roots if path.is_relative_to(root)), path.parent)
        return PurePosixPath(path.relative_to(root).as_posix())

    def _add(self, name: PurePosixPath, path: Path) -> None:
        known = self.files.setdefault(name, path)
        if known != path and not known.samefile(path):
            raise Rejected(f"{known} and {path} would both be {name} in the job's folder")

    def _add_modules(self, program: Path) -> None:
        """A folder without `__init__.py` may be anything, so it counts as a package only if shipped code names it."""
        ignored = ignored_paths(program.parent, self._roots[0])
        found = [program]
        unnamed = {}
        for path in _entries(program.parent, ignored):
            if path.is_file() and path.suffix in _MODULE_SUFFIXES:
                found.append(path)
            elif os.path.isfile(path / "__init__.py"):
                found += _walk(path, ignored)
            elif path.is_dir() and path.name.isidentifier() and os.access(path, os.R_OK | os.X_OK):
                unnamed[path.name] = path
        while found:
            path = found.pop()
            self._add(self._name(path), path)
            if unnamed and (path.suffix == ".py" or path == program):
                for word in unnamed.keys() & set(_WORD.findall(path.read_text("utf-8", "replace"))):
                    found += _namespace_package(unnamed.pop(word), ignored)

    def _include(self, given: Path) -> None:
        path = Path(os.path.abspath(given))
        name = self._name(path)
        if path.is_file():
            self._add(name, path)
        elif path.is_dir():
            ignored = ignored_paths(path, self._roots[0])
            files = list(_walk(path, ignored))
            if files:
                self.left_out += sorted(each for each in ignored if not _NEVER_SHIPPED.intersection(each.parts))
            else:  # A folder of nothing but ignored files is meant as it is.
                files = list(_walk(path, set()))
            if not files:
                self.empty_folders.append(name)
            for file in files:
                self._add(name / file.relative_to(path).as_posix(), file)
        else:
            raise Rejected(f"cannot include {given}: no such file or folder")


def _is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def _entries(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _NEVER_SHIPPED and path not in ignored and not _is_environment(path):
            yield path


def _walk(folder: Path, ignored: set[Path], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Regular files, through symbolic links but not round a loop of them."""
    real = folder.resolve()
    if any(visited.is_relative_to(real) for visited in above):
        return
    for path in _entries(folder, ignored):
        if path.is_dir():
            yield from _walk(path, ignored, above | {real})
        elif path.is_file():
            yield path


def _namespace_package(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    """Its modules, and the data files of the ordinary packages within it."""
    files = list(_walk(folder, ignored))
    packages = {file.parent for file in files if file.name == "__init__.py"}
    return (file for file in files if file.suffix in _MODULE_SUFFIXES or not packages.isdisjoint(file.parents))
