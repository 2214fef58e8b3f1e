"""Which files travel with a job, and under which names."""

import contextlib
import functools
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES
from tagwire_broker.client.bundle.ignored import ignored_paths
from tagwire_broker.client.bundle.sizes import Sizes
from tagwire_broker.client.bundle.walking import MODULE_SUFFIXES, NEVER_SHIPPED, Walker, children, is_environment
from tagwire_common.files.requirements import references

IGNORED = "what git ignores"
TOO_LARGE = f"what would exceed the limit of {MAX_BUNDLE_BYTES >> 20} MiB and {MAX_BUNDLE_FILES:,} files"
OUTSIDE = "what is outside the project"
ABSOLUTE = "what is named by an absolute path, which the workers must then have"
UNREADABLE = "what cannot be read"
ENVIRONMENT = "Python environments"

_WORD = re.compile(r"[^\W\d]\w*")
_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., \t]+))", re.MULTILINE)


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
        self._root = root
        self._here = here
        self._places = [(root, PurePosixPath())]
        self._left_out: dict[Path, str] = {}
        self._sizes = Sizes()
        self._walker = Walker()
        self._ignored = functools.cache(lambda folder: ignored_paths(folder, self._top_of(folder)))
        self._code_folders: list[Path] = []
        self._named_modules: set[str] = set()

    def locate(self, given: str | os.PathLike[str]) -> Path:
        return Path(os.path.abspath(self._here / given))

    def add_program(self, given: Path) -> str:
        """Returns its path from the job's working directory."""
        path = self.locate(given)
        if not path.is_file():
            raise Rejected(f"{given}: {'is a folder, not a program' if path.is_dir() else 'no such program'}")
        source = path.resolve() if path.is_symlink() else path
        if given.is_absolute() or not source.is_relative_to(self._root):
            self._places.insert(0, (source.parent, self.directory))
        self._add(name := self._name(source), source)
        self.add_code_folder(source.parent)
        return os.path.relpath(f"/{name}", f"/{self.directory}").replace(os.sep, "/")

    def add_code_folder(self, folder: Path) -> None:
        """The modules and packages in it go with the job, once `add_code` is called."""
        self._code_folders += [folder] * (folder not in self._code_folders)

    def add_module_name(self, module: str) -> None:
        self._named_modules.add(module.partition(".")[0])

    def add_code(self, extra_path: Iterable[Path] = ()) -> None:
        """A folder without `__init__.py` may be anything, so it counts as a package only if shipped code names it.

        The working directory and the root may hold much that has nothing to do with a program that lies elsewhere.
        Their packages too count only if they are named, and their modules and bare folders if they are imported.
        """
        near = [*self._code_folders[:1], self._here, self._root]
        sources = [folder / "src" for folder in dict.fromkeys(near) if not (folder / "src/__init__.py").exists()]
        for folder in dict.fromkeys([*extra_path, *sources]):
            self._add_source_folder(folder)
        if_named: dict[str, list[Path]] = {}
        if_imported: dict[str, list[Path]] = {}
        for folder in dict.fromkeys([*self._code_folders, self._here, self._root]):
            is_beside = folder in self._code_folders
            for path in children(folder, set()):
                is_package = os.path.isfile(path / "__init__.py")
                if not (is_package or _is_module(path) or _may_be_package(path)):
                    continue
                if is_beside and (is_package or path.is_file()):
                    self._add_importable(path)
                elif is_beside or path.stem not in sys.stdlib_module_names:
                    table = if_named if is_beside or is_package else if_imported
                    table.setdefault(path.name.partition(".")[0], []).append(path)
        read: set[Path] = set()
        words, imports = set(self._named_modules), set(self._named_modules)
        while if_named or if_imported:
            for path in [
                each for each in self.files.values() if each not in read and each.suffix in (".py", ".sh", "")
            ]:
                read.add(path)
                text = _source_text(path)
                words.update(_WORD.findall(text))
                imports.update(_WORD.findall(" ".join(" ".join(each) for each in _IMPORT.findall(text))))
            wanted = [if_named.pop(word) for word in words & if_named.keys()]
            wanted += [if_imported.pop(word) for word in imports & if_imported.keys()]
            if not wanted:
                break
            for path in (path for paths in wanted for path in paths):
                self._add_importable(path)

    def include(self, given: str | os.PathLike[str]) -> None:
        path = self.locate(given)
        if path.is_file():
            self._add(self._name(path), path)
        elif not path.is_dir():
            raise Rejected(f"cannot include {given}: no such file or folder")
        elif self._add_all(path, self._name(path), self._ignored(path)):
            self._leave_out(self._ignored(path), IGNORED)
        elif not self._add_all(path, self._name(path), None):  # A folder of only ignored files is meant as it is.
            self.folders.append(self._name(path))

    def add_everything(self) -> None:
        self._add_all(self._root, PurePosixPath(), None)

    def add_requirements(self, given: str | os.PathLike[str], with_packages: bool) -> str:
        """Returns its name in the job's folder. The files that it includes go with it."""
        file = self.locate(given)
        if not file.is_file():
            raise Rejected(f"{given}: no such requirements file")
        top = self._root if file.is_relative_to(self._root) else file.parent
        for path, text, is_relative, _ in references(file, top):
            if text is None and not with_packages:
                continue
            if is_relative and not path.is_relative_to(top):
                raise Rejected(f"{given} refers to {path}, which is outside the project, so it cannot be shipped")
            if is_relative and path.is_dir():
                ignored = None if self._is_ignored(path) else self._ignored(path)
                self._add_all(path, PurePosixPath(path.relative_to(top).as_posix()), ignored)
            elif is_relative:
                self._add(PurePosixPath(path.relative_to(top).as_posix()), path)
        return file.relative_to(top).as_posix()

    def offer(self, word: str) -> None:
        """Ships what a path among the arguments names, if it may be shipped, or else notes why not."""
        path = self.locate(word)
        is_inside = path.is_relative_to(self._root)
        if not os.path.isfile(path) and not os.path.isdir(path):
            if is_inside and not os.path.isabs(word):  # The program may be about to write there.
                self._add_folder(next(filter(os.path.isdir, path.parents)))
            elif word.startswith("../"):
                self._leave_out([path], OUTSIDE)
        elif os.path.isabs(word):
            self._leave_out([path] * (is_inside and path.is_file()), ABSOLUTE)
        elif not is_inside:
            self._leave_out([path], OUTSIDE)
        elif any(is_environment(folder) for folder in (path, *path.parents) if folder.is_relative_to(self._root)):
            self._leave_out([path], ENVIRONMENT)
        elif self._is_ignored(path):
            is_empty = path.is_dir() and not any(path.iterdir())
            self._add_folder(path if path.is_dir() else path.parent)  # It may be one for output.
            self._leave_out([path] * (not is_empty), IGNORED)
        elif path.is_dir():
            ignored = self._ignored(path)
            with self._optional(path):
                self._add_all(path, self._inner_name(path), ignored)
                self._add_folder(path)
                self._leave_out(ignored, IGNORED)
        else:
            self._add_folder(path.parent)
            with self._optional(path):
                self._add(self._inner_name(path), path)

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

    def _name(self, path: Path) -> PurePosixPath:
        for place, name in self._places:
            if path.is_relative_to(place):
                return name / path.relative_to(place).as_posix()
        return self.directory / path.name

    def _inner_name(self, path: Path) -> PurePosixPath:
        return PurePosixPath(path.relative_to(self._root).as_posix())

    def _add(self, name: PurePosixPath, path: Path) -> None:
        known = self.files.setdefault(name, path)
        self._sizes.add(name, known.stat().st_size)
        if known != path and not known.samefile(path):
            raise Rejected(f"{known} and {path} would both be {name} in the job's folder")

    def _add_all(
        self, folder: Path, name: PurePosixPath, ignored: set[Path] | None, only_modules: bool = False
    ) -> bool:
        file = None
        for file in self._walker.files(folder, ignored, only_modules):
            self._add(name / file.relative_to(folder).as_posix(), file)
        return file is not None

    def _add_folder(self, folder: Path) -> None:
        if self._root in folder.parents:
            self.folders.append(self._inner_name(folder))

    def _add_importable(self, path: Path) -> None:
        name = self._name(path)
        # Asking git takes longer than all else in a sweep of a lone program.
        ignored = set() if name in self.files else self._ignored(path.parent)
        if path in ignored:
            self._leave_out([path] * (path.is_file() or os.path.isfile(path / "__init__.py")), IGNORED)
            return
        if path.is_file():
            self._add(name, path)
        elif self._add_all(path, name, ignored, only_modules=True):
            self._leave_out((each for each in ignored if each.is_relative_to(path) and _is_module(each)), IGNORED)
        else:
            return
        if path.parent in (self._here, self._root):
            self._put_on_path(path.parent)

    def _add_source_folder(self, folder: Path) -> None:
        if not folder.is_dir() or self._is_ignored(folder):
            return
        ignored = self._ignored(folder)
        with self._optional(folder):
            for path in children(folder, ignored):
                if _is_module(path):
                    self._add(self._name(path), path)
                elif path.is_dir() and any(map(_is_module, self._walker.files(path, ignored))):
                    self._add_all(path, self._name(path), ignored)
                else:
                    continue
                self._put_on_path(folder)
            self._leave_out(filter(_is_module, ignored), IGNORED)

    def _put_on_path(self, folder: Path) -> None:
        self.path += [self._name(folder)] * (self._name(folder) not in self.path)

    def _is_ignored(self, path: Path) -> bool:
        """The root's rules do not reach into a repository within it, and a folder's own do not cover the folder."""
        top = self._top_of(path)
        lineage = [each for each in (path, *path.parents) if each.is_relative_to(top) and each != top]
        return any(each in self._ignored(top) or each in self._ignored(each.parent) for each in lineage)

    def _leave_out(self, paths: Iterable[Path], why: str) -> None:
        for path in paths:
            if why == ENVIRONMENT or not (NEVER_SHIPPED.intersection(path.parts) or is_environment(path)):
                self._left_out.setdefault(path, why)

    @contextlib.contextmanager
    def _optional(self, path: Path) -> Iterator[None]:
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
            self._leave_out([path], why or UNREADABLE)


def _is_module(path: Path) -> bool:
    return path.suffix in MODULE_SUFFIXES and os.path.isfile(path)


def _may_be_package(path: Path) -> bool:
    return path.name.isidentifier() and os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK)


def _source_text(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(2)
        return (head + file.read()).decode("utf-8-sig", "replace") if path.suffix or head == b"#!" else ""
