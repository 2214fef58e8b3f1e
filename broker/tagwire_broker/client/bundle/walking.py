"""Walks a project's folders, through symbolic links."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.ignored import ignored_paths

NEVER_SHIPPED = {"__pycache__", ".git", ".hg", ".svn"}
MODULE_SUFFIXES = {".py", ".so"}


class _Listing(NamedTuple):
    """A folder is read once, however many links lead to it."""

    entries: list[tuple[str, str | None]]
    """Each name, with the real path of a folder, or None for a file."""
    lineage: frozenset[str]
    """Its own real path and its parents'. A link to any of them is a loop."""


class Walker:
    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._walked_again = 0

    def files(self, folder: Path, ignored: set[Path] | None, only_modules: bool = False) -> Iterator[Path]:
        """Regular files, through symbolic links but not round a loop of them.

        With `only_modules`, other files count only within an ordinary package. Links can lead to one folder by millions
        of paths, with no file to count on any, so such visits have a limit of their own.

        Unless `ignored` is None, it gains what the repositories within the folder ignore.
        """
        top, skipped = folder, set() if ignored is None else ignored

        def walk(folder: Path, real: str, only_modules: bool, above: frozenset[str]) -> Iterator[Path]:
            listing = self._listing(real)
            if ignored is not None and folder != top and os.path.exists(os.path.join(real, ".git")):
                skipped.update(ignored_paths(folder, folder))
            above |= listing.lineage
            only_modules &= all(name != "__init__.py" or folder / name in skipped for name, _ in listing.entries)
            for name, target in listing.entries:
                if target in above or (path := folder / name) in skipped:
                    continue
                if target is None:
                    if path.suffix in MODULE_SUFFIXES or not only_modules:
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
            for path in children(Path(real), set()):
                if path.is_dir():
                    entries.append((path.name, os.path.realpath(path) if path.is_symlink() else str(path)))
                elif path.is_file():
                    entries.append((path.name, None))
            self._listings[real] = _Listing(entries, frozenset([real, *map(str, Path(real).parents)]))
        return self._listings[real]


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def children(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in NEVER_SHIPPED and path not in ignored and not is_environment(path):
            yield path
