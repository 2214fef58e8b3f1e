"""A project on this machine, with its defaults in `[tool.tagwire]`, and the way from it to a job."""

import contextlib
import difflib
import os
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Self

from msgspec import structs

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.models import JobSpec
from tagwire_broker.client.bundle import command
from tagwire_broker.client.bundle.code import Code
from tagwire_broker.client.bundle.packing import Bundle, reading_files
from tagwire_broker.client.bundle.selection import Selection

STDIN_FILE = ".tagwire-stdin"

_FILE = "pyproject.toml"
_KEYS = {"include": list, "path": list, "requirements": str, "python": str, "chdir": str}

_Path = str | os.PathLike[str]


class Project:
    """Its `root` holds its pyproject.toml, and jobs start in the folder that stands for `here`."""

    def __init__(self, root: Path, here: Path) -> None:
        self.root = root
        self.here = here
        self._defaults = _read_defaults(root / _FILE)

    @classmethod
    def find(cls, here: _Path = ".") -> Self:
        """The nearest folder with a pyproject.toml or a repository, at or above `here`. Without one, `here` itself."""
        start = Path(os.path.abspath(here))
        for folder in (start, *start.parents[:-1]):
            if folder != start and str(folder) == os.path.expanduser("~"):  # Its repository is one of settings.
                break
            if os.path.isfile(folder / _FILE) or os.path.exists(folder / ".git"):
                return cls(folder, start)
        return cls(start, start)

    @classmethod
    def at(cls, root: _Path) -> Self:
        return cls(Path(os.path.abspath(root)), Path(os.path.abspath(root)))

    def package(
        self, spec: JobSpec, include: _Path | Iterable[_Path] = (), *, stdin: bytes | None = None
    ) -> tuple[JobSpec, Bundle | None]:
        """What to give `Client.submit`. The paths in `spec` are as they are here, and those in the result as the job's.

        A `directory` is a folder on a disk that the workers share, and then no code or data is shipped. An empty
        `directory`, `python` or `requirements` turns the project's default off.
        """
        include = [include] if isinstance(include, str | os.PathLike) else list(include)
        spec = self._with_defaults(spec)
        if spec.directory and include:
            raise Rejected("a job that runs in a folder on a shared disk (--chdir) ships nothing, so --include nothing")
        selection = Selection(self.root, self.here)
        with reading_files():
            if spec.requirements:
                spec = structs.replace(
                    spec, requirements=selection.add_requirements(spec.requirements, with_packages=not spec.directory)
                )
            if not spec.directory:
                code = Code(selection)
                argv = command.select_program(selection, code, spec.command)
                for path in (*self._paths("include"), *include):
                    selection.include(path)
                code.select(self._paths("path"))
                command.select_arguments(selection, code, spec.command)
                code.select()  # For the programs among the arguments.
                directory = str(selection.directory) if selection.directory.parts else None
                spec = structs.replace(spec, command=argv, directory=directory)
            elif not spec.requirements and stdin is None:
                return spec, None
            if stdin is None:
                return spec, Bundle.of_selection(selection)
            bundle = Bundle.of_selection(selection, {PurePosixPath(STDIN_FILE): stdin})
            return structs.replace(spec, stdin_file=STDIN_FILE), bundle

    def package_all(self, spec: JobSpec) -> tuple[JobSpec, Bundle]:
        """Ships all of the root and nothing else, whatever its defaults name. `spec`'s paths are from the root."""
        selection = Selection(self.root, self.root)
        with reading_files():
            selection.add_everything()
            bundle = Bundle.of_selection(selection)
        folders = [*self._defaults.get("path", ()), *bundle.source_folders(), "."]
        bundle.path = [str(PurePosixPath(folder)) for folder in folders]
        defaults = {key: self._defaults.get(key) for key in ("python", "requirements") if getattr(spec, key) is None}
        spec = structs.replace(spec, **defaults)
        if spec.requirements and str(PurePosixPath(spec.requirements)) not in bundle.names:
            raise Rejected(f"{spec.requirements}: no such requirements file in the folder")
        return spec, bundle

    def _with_defaults(self, spec: JobSpec) -> JobSpec:
        """A relative path is from here, or in a default from the root."""

        def choose(key: str, given: str | None) -> str | None:
            value, folder = (self._defaults.get(key), self.root) if given is None else (given, self.here)
            if not value or (key == "python" and (value.startswith("~") or not _is_a_path(value, folder))):
                return value or None
            return os.path.abspath(folder / os.path.expanduser(value))

        if not spec.command:
            raise Rejected("the job has no program to run")
        return structs.replace(
            spec,
            directory=choose("chdir", spec.directory),
            python=choose("python", spec.python),
            requirements=choose("requirements", spec.requirements),
        )

    def _paths(self, key: str) -> Iterator[Path]:
        for name in self._defaults.get(key, ()):
            if not (path := Path(os.path.abspath(self.root / name))).exists():
                raise Rejected(f"{self.root / _FILE}: {key} in [tool.tagwire] names {name}, which does not exist")
            yield path


def _is_a_path(python: str, folder: Path) -> bool:
    return "/" in python or os.path.exists(folder / python / "bin" / "python")


def _read_defaults(file: Path) -> dict[str, Any]:
    table: object = {}
    try:
        with contextlib.suppress(FileNotFoundError, AttributeError):
            if "tagwire" in (text := file.read_text("utf-8-sig")):  # Otherwise its mistakes are none of our business.
                table = tomllib.loads(text).get("tool", {}).get("tagwire", {})
    except UnicodeDecodeError:
        raise Rejected(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise Rejected(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(table, dict):
        raise Rejected(f"{file}: tool.tagwire must be a table")
    for key, value in table.items():
        if key not in _KEYS:
            guess = "".join(f" (did you mean {each}?)" for each in difflib.get_close_matches(key, _KEYS, 1))
            raise Rejected(f"{file}: [tool.tagwire] has no key {key!r}{guess}; its keys are {', '.join(_KEYS)}")
        texts = value if isinstance(value, list) else [value]
        if not isinstance(value, _KEYS[key]) or not all(isinstance(each, str) and "\0" not in each for each in texts):
            kind = 'a list of paths, such as ["data"]' if _KEYS[key] is list else "a path in quotes"
            raise Rejected(f"{file}: {key} in [tool.tagwire] must be {kind}")
    return table
