"""Which files travel with a job, and under which names."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.ignored import ignored_paths
from tagwire_broker.client.bundle.sizes import Sizes
from tagwire_broker.client.bundle.walking import NEVER_SHIPPED, Walker, children, is_environment
from tagwire_common.files.requirements import references

IGNORED = "what git ignores"
TOO_LARGE = f"what would exceed the limit of {MAX_BUNDLE_BYTES >> 20} MiB and {MAX_BUNDLE_FILES:,} files"
OUTSIDE = "what is outside the project"
ABSOLUTE = "what is named by an absolute path, which the workers must then have"
UNREADABLE = "what cannot be read"
ENVIRONMENT = "Python environments"


class Selection:
    """Maps names in the job's folder to files here.

    The job's folder stands for the project's `root`, and the job starts in the `directory` that stands for `here`. So
    relative paths mean the same in both. What is named by an absolute path, or lies outside, goes in that directory.
    """

    def __init__(self, root: Path, here: Path) -> None:
        self.files: dict[PurePosixPath, Path] = {}
        self.directory = PurePosixPath(here.relative_to(root).as_posix())
        self.folders = [self.directory] if self.directory.parts else []
        """Those that the job is to have, even if they are empty."""
        self.path: list[PurePosixPath] = []
        self.root = root
        self.here = here
        self._places = [(root, PurePosixPath())]
        self._left_out: dict[Path, str] = {}
        self._sizes = Sizes()
        self.walker = Walker()
        self.ignored = functools.cache(lambda folder: ignored_paths(folder, self._top_of(folder)))

    def locate(self, given: str | os.PathLike[str]) -> Path:
        return Path(os.path.abspath(self.here / given))

    def add_program(self, given: Path) -> tuple[str, Path]:
        """Returns its path from the job's working directory, and the folder that it is in here."""
        path = self.locate(given)
        if not path.is_file():
            raise Rejected(f"{given}: {'is a folder, not a program' if path.is_dir() else 'no such program'}")
        source = path.resolve() if path.is_symlink() else path
        if given.is_absolute() or not source.is_relative_to(self.root):
            self._places.insert(0, (source.parent, self.directory))
        self.add(name := self.name(source), source)
        return os.path.relpath(f"/{name}", f"/{self.directory}").replace(os.sep, "/"), source.parent

    def include(self, given: str | os.PathLike[str]) -> None:
        path = self.locate(given)
        if path.is_file():
            self.add(self.name(path), path)
        elif not path.is_dir():
            raise Rejected(f"cannot include {given}: no such file or folder")
        elif self.add_all(path, self.name(path), self.ignored(path)):
            self.leave_out(self.ignored(path), IGNORED)
        elif not self.add_all(path, self.name(path), None):  # A folder of only ignored files is meant as it is.
            self.folders.append(self.name(path))

    def add_everything(self) -> None:
        self.add_all(self.root, PurePosixPath(), None)

    def add_requirements(self, given: str | os.PathLike[str], with_packages: bool) -> str:
        """Returns its name in the job's folder. The files that it includes go with it."""
        file = self.locate(given)
        if not file.is_file():
            raise Rejected(f"{given}: no such requirements file")
        top = self.root if file.is_relative_to(self.root) else file.parent
        for path, text, is_relative, _ in references(file, top):
            if text is None and not with_packages:
                continue
            if is_relative and not path.is_relative_to(top):
                raise Rejected(f"{given} refers to {path}, which is outside the project, so it cannot be shipped")
            if is_relative and path.is_dir():
                ignored = None if self.is_ignored(path) else self.ignored(path)
                self.add_all(path, PurePosixPath(path.relative_to(top).as_posix()), ignored)
            elif is_relative:
                self.add(PurePosixPath(path.relative_to(top).as_posix()), path)
        return file.relative_to(top).as_posix()

    def offer(self, word: str) -> None:
        """Ships what a path among the arguments names, if it may be shipped, or else notes why not."""
        path = self.locate(word)
        is_inside = path.is_relative_to(self.root)
        if not os.path.isfile(path) and not os.path.isdir(path):
            if is_inside and not os.path.isabs(word):  # The program may be about to write there.
                self._add_folder(next(filter(os.path.isdir, path.parents)))
            elif word.startswith("../"):
                self.leave_out([path], OUTSIDE)
        elif os.path.isabs(word):
            self.leave_out([path] * (is_inside and path.is_file()), ABSOLUTE)
        elif not is_inside:
            self.leave_out([path], OUTSIDE)
        elif any(is_environment(folder) for folder in (path, *path.parents) if folder.is_relative_to(self.root)):
            self.leave_out([path], ENVIRONMENT)
        elif self.is_ignored(path):
            is_empty = path.is_dir() and not any(path.iterdir())
            self._add_folder(path if path.is_dir() else path.parent)  # It may be one for output.
            self.leave_out([path] * (not is_empty), IGNORED)
        elif path.is_dir():
            ignored = self.ignored(path)
            with self.optional(path):
                self.add_all(path, self._inner_name(path), ignored)
                self._add_folder(path)
                self.leave_out(ignored, IGNORED)
        else:
            self._add_folder(path.parent)
            with self.optional(path):
                self.add(self._inner_name(path), path)

    def left_out(self) -> dict[Path, str]:
        """Each with its reason. None of them is shipped, and no folder among them has a shipped file."""
        shipped = set(self.files.values())
        their_folders = {each for folder in {path.parent for path in shipped} for each in (folder, *folder.parents)}

        def rest_of(path: Path) -> Iterator[Path]:
            if path in their_folders:
                for child in children(path, set()):
                    yield from rest_of(child)
            elif path not in shipped:
                yield path

        return dict(sorted((each, why) for path, why in self._left_out.items() for each in rest_of(path)))

    def _top_of(self, folder: Path) -> Path:
        return next((place for place, _ in self._places if folder.is_relative_to(place)), folder)

    def name(self, path: Path) -> PurePosixPath:
        for place, name in self._places:
            if path.is_relative_to(place):
                return name / path.relative_to(place).as_posix()
        return self.directory / path.name

    def _inner_name(self, path: Path) -> PurePosixPath:
        return PurePosixPath(path.relative_to(self.root).as_posix())

    def add(self, name: PurePosixPath, path: Path) -> None:
        known = self.files.setdefault(name, path)
        self._sizes.add(name, known.stat().st_size)
        if known != path and not known.samefile(path):
            raise Rejected(f"{known} and {path} would both be {name} in the job's folder")

    def add_all(self, folder: Path, name: PurePosixPath, ignored: set[Path] | None, only_modules: bool = False) -> bool:
        file = None
        for file in self.walker.files(folder, ignored, only_modules):
            self.add(name / file.relative_to(folder).as_posix(), file)
        return file is not None

    def _add_folder(self, folder: Path) -> None:
        if self.root in folder.parents:
            self.folders.append(self._inner_name(folder))

    def is_ignored(self, path: Path) -> bool:
        """The root's rules do not reach into a repository within it, and a folder's own do not cover the folder."""
        top = self._top_of(path)
        lineage = [each for each in (path, *path.parents) if each.is_relative_to(top) and each != top]
        return any(each in self.ignored(top) or each in self.ignored(each.parent) for each in lineage)

    def leave_out(self, paths: Iterable[Path], why: str) -> None:
        for path in paths:
            if why == ENVIRONMENT or not (NEVER_SHIPPED.intersection(path.parts) or is_environment(path)):
                self._left_out.setdefault(path, why)

    @contextlib.contextmanager
    def optional(self, path: Path) -> Iterator[None]:
        """What is added within goes whole or not at all: a part of a data set would give wrong results in silence."""
        count, why = len(self.files), ""
        try:
            yield
        except OSError:
            why = UNREADABLE
        except Rejected:
            why = TOO_LARGE
        added = list(itertools.islice(reversed(self.files), len(self.files) - count))
        if why or not all(os.access(self.files[name], os.R_OK) for name in added):
            for name in added:
                del self.files[name]
                self._sizes.remove(name)
            self.leave_out([path], why or UNREADABLE)
