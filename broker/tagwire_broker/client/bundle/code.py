"""Finds the project's Python code that a job may import."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from tagwire_broker.client.bundle.selection import IGNORED, Selection
from tagwire_broker.client.bundle.walking import MODULE_SUFFIXES, children

_WORD = re.compile(r"[^\W\d]\w*")
_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., \t]+))", re.MULTILINE)


class Code:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._folders: list[Path] = []
        self._named_modules: set[str] = set()

    def add_folder(self, folder: Path) -> None:
        """The modules and packages in it go with the job, once `select` is called."""
        self._folders += [folder] * (folder not in self._folders)

    def add_module_name(self, module: str) -> None:
        self._named_modules.add(module.partition(".")[0])

    def select(self, extra_path: Iterable[Path] = ()) -> None:
        """A folder without `__init__.py` may be anything, so it counts as a package only if shipped code names it.

        The working directory and the root may hold much that has nothing to do with a program that lies elsewhere.
        Their packages too count only if they are named, and their modules and bare folders if they are imported.
        """
        selection = self._selection
        near = [*self._folders[:1], selection.here, selection.root]
        sources = [folder / "src" for folder in dict.fromkeys(near) if not (folder / "src/__init__.py").exists()]
        for folder in dict.fromkeys([*extra_path, *sources]):
            self._add_source_folder(folder)
        if_named: dict[str, list[Path]] = {}
        if_imported: dict[str, list[Path]] = {}
        for folder in dict.fromkeys([*self._folders, selection.here, selection.root]):
            is_beside = folder in self._folders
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
                each for each in selection.files.values() if each not in read and each.suffix in (".py", ".sh", "")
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

    def _add_importable(self, path: Path) -> None:
        selection = self._selection
        name = selection.name(path)
        # Asking git takes longer than all else in a sweep of a lone program.
        ignored = set() if name in selection.files else selection.ignored(path.parent)
        if path in ignored:
            selection.leave_out([path] * (path.is_file() or os.path.isfile(path / "__init__.py")), IGNORED)
            return
        if path.is_file():
            selection.add(name, path)
        elif selection.add_all(path, name, ignored, only_modules=True):
            selection.leave_out((each for each in ignored if each.is_relative_to(path) and _is_module(each)), IGNORED)
        else:
            return
        if path.parent in (selection.here, selection.root):
            self._put_on_path(path.parent)

    def _add_source_folder(self, folder: Path) -> None:
        selection = self._selection
        if not folder.is_dir() or selection.is_ignored(folder):
            return
        ignored = selection.ignored(folder)
        with selection.optional(folder):
            for path in children(folder, ignored):
                if _is_module(path):
                    selection.add(selection.name(path), path)
                elif path.is_dir() and any(map(_is_module, selection.walker.files(path, ignored))):
                    selection.add_all(path, selection.name(path), ignored)
                else:
                    continue
                self._put_on_path(folder)
            selection.leave_out(filter(_is_module, ignored), IGNORED)

    def _put_on_path(self, folder: Path) -> None:
        selection = self._selection
        selection.path += [selection.name(folder)] * (selection.name(folder) not in selection.path)


def _is_module(path: Path) -> bool:
    return path.suffix in MODULE_SUFFIXES and os.path.isfile(path)


def _may_be_package(path: Path) -> bool:
    return path.name.isidentifier() and os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK)


def _source_text(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(2)
        return (head + file.read()).decode("utf-8-sig", "replace") if path.suffix or head == b"#!" else ""
