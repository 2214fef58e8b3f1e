"""Which files travel with a program, and under which names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.ignored import ignored_paths
from tagwire_broker.client.bundle.sizes import Sizes

_NEVER_SHIPPED = {"__pycache__", ".git", ".hg", ".svn"}
_MODULE_SUFFIXES = {".py", ".so"}
_WORD = re.compile(r"[^\W\d]\w*")


class _Listing(NamedTuple):
    """A folder is read once, however many links lead to it."""

    entries: list[tuple[str, str | None]]
    """Each name, with the real path of a folder, or None for a file."""
    lineage: frozenset[str]
    """Its own real path and its parents'. A link to any of them is a loop."""


class Selection:
    """Maps names in the job's folder to files here.

    The job's folder stands for the current one, so that relative paths mean the same in both. A program that is
    named by an absolute path, or lies outside the current folder, goes at the top.
    """

    def __init__(self, program: Path, include: Iterable[Path]) -> None:
        if not program.is_file():
            raise Rejected(f"{program}: {'is a folder, not a program' if program.is_dir() else 'no such program'}")
        self.files: dict[PurePosixPath, Path] = {}
        self._sizes = Sizes()
        self._listings: dict[str, _Listing] = {}
        self._walked_again = 0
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
        self._sizes.add(name, known.stat().st_size)
        if known != path and not known.samefile(path):
            raise Rejected(f"{known} and {path} would both be {name} in the job's folder")

    def _add_modules(self, program: Path) -> None:
        """A folder without `__init__.py` may be anything, so it counts as a package only if shipped code names it."""
        ignored = ignored_paths(program.parent, self._roots[0])
        found: list[Iterable[Path]] = [[program]]
        unnamed = {}
        for path in _entries(program.parent, ignored):
            if path.is_file() and path.suffix in _MODULE_SUFFIXES:
                found.append([path])
            elif os.path.isfile(path / "__init__.py"):
                found.append(self._walk(path, ignored))
            elif path.is_dir() and path.name.isidentifier() and os.access(path, os.R_OK | os.X_OK):
                unnamed[path.name] = path
        while found:
            for path in found.pop():
                self._add(self._name(path), path)
                if unnamed and (path.suffix == ".py" or path == program):
                    for word in unnamed.keys() & set(_WORD.findall(path.read_text("utf-8", "replace"))):
                        found.append(self._walk(unnamed.pop(word), ignored, only_modules=True))

    def _include(self, given: Path) -> None:
        path = Path(os.path.abspath(given))
        name = self._name(path)

        def add_all(ignored: set[Path]) -> bool:
            file = None
            for file in self._walk(path, ignored):
                self._add(name / file.relative_to(path).as_posix(), file)
            return file is not None

        if path.is_file():
            self._add(name, path)
        elif not path.is_dir():
            raise Rejected(f"cannot include {given}: no such file or folder")
        elif add_all(ignored := ignored_paths(path, self._roots[0])):
            self.left_out += sorted(each for each in ignored if not _NEVER_SHIPPED.intersection(each.parts))
        elif not add_all(set()):  # A folder of nothing but ignored files is meant as it is.
            self.empty_folders.append(name)

    def _walk(self, folder: Path, ignored: set[Path], only_modules: bool = False) -> Iterator[Path]:
        """Regular files, through symbolic links but not round a loop of them.

        With `only_modules`, other files count only within an ordinary package. Links can lead to one folder by millions
        of paths, with no file to count on any, so such visits have a limit of their own.
        """

        def walk(folder: Path, real: str, only_modules: bool, above: frozenset[str]) -> Iterator[Path]:
            listing = self._listing(real)
            above |= listing.lineage
            only_modules &= all(name != "__init__.py" or folder / name in ignored for name, _ in listing.entries)
            for name, target in listing.entries:
                if target in above or (path := folder / name) in ignored:
                    continue
                if target is None:
                    if path.suffix in _MODULE_SUFFIXES or not only_modules:
                        yield path
                    continue
                self._walked_again += target in self._listings and target != os.path.join(real, name)
                if self._walked_again > MAX_BUNDLE_FILES:
                    raise Rejected(
                        f"symbolic links such as {path} lead to the same folders by over {MAX_BUNDLE_FILES} paths; "
                        "have git ignore them, or include less"
                    )
                yield from walk(path, target, only_modules, above)

        return walk(folder, os.path.realpath(folder), only_modules, frozenset())

    def _listing(self, real: str) -> _Listing:
        if real not in self._listings:
            entries: list[tuple[str, str | None]] = []
            for path in _entries(Path(real), set()):
                if path.is_dir():
                    entries.append((path.name, os.path.realpath(path) if path.is_symlink() else str(path)))
                elif path.is_file():
                    entries.append((path.name, None))
            self._listings[real] = _Listing(entries, frozenset([real, *map(str, Path(real).parents)]))
        return self._listings[real]


def _is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def _entries(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _NEVER_SHIPPED and path not in ignored and not _is_environment(path):
            yield path
