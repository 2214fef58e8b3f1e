"""Stand-ins for `mpi4py`, `mpiexec` and `mpirun`, for the tools that look for them by name.

Every file that is written here carries a mark, or lies in a package's record that does. Nothing without one is ever
replaced or removed.
"""

import base64
import contextlib
import csv
import hashlib
import importlib.metadata
import io
import os
import shlex
import shutil
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path

import tagwire.mpi
from tagwire_broker.api.errors import Rejected

COMMANDS = ("mpiexec", "mpirun")

_MARK = "# Made by tagwire-mpiexec --install."
_PACKAGE_MARK = "# Made by `tagwire shims install`, and undone by `tagwire shims remove`."
_INSTALLER = "tagwire-shims"
_NOT_IN_ALL = ("__version__", "get_config", "rc")
_SOURCES = Path(tagwire.mpi.__file__).parent
_IN_JOBS = str(_SOURCES.parent / "_rank/shim")


def scripts_folder() -> Path:
    return Path(sysconfig.get_path("scripts"))


def install_commands(folder: Path) -> None:
    _refuse(_foreign_commands(folder))
    _write(_commands(folder))


def install() -> None:
    """All or nothing. Over an earlier one of ours, it brings that up to date."""
    _refuse([*_foreign_packages(), *_foreign_commands(scripts_folder())])
    remove()
    files = _package() | _commands(scripts_folder())
    try:
        _write(_metadata(files) | files)
    except OSError:
        with contextlib.suppress(OSError):
            remove()
        raise


def remove() -> list[Path]:
    """Returns what it has removed."""
    records = [each for each in _site().glob("mpi4py-*.dist-info") if _holds(each / "INSTALLER", _INSTALLER)]
    package = _site() / "mpi4py"
    removed = [script for name in COMMANDS if _holds(script := scripts_folder() / name, _MARK)]
    for script in removed:
        script.unlink()
    if _holds(package / "__init__.py", _PACKAGE_MARK):
        shutil.rmtree(package / "__pycache__", ignore_errors=True)
        removed.append(package)
    for path in [*sorted(package.rglob("*"), reverse=True), package]:
        if _holds(path, _PACKAGE_MARK):
            path.unlink()
        elif package in removed and path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    for record in records:
        shutil.rmtree(record)
    return removed + records


def status() -> list[tuple[str, str, str]]:
    """For each name: whose it is in this environment, and where."""
    package = _site() / "mpi4py"
    theirs = _foreign_packages()
    is_ours = _holds(package / "__init__.py", _PACKAGE_MARK)
    found = [("mpi4py", *_owner(theirs[0] if theirs else package, is_ours, theirs))]
    for name in COMMANDS:
        script = scripts_folder() / name
        found.append((name, *_owner(script, _holds(script, _MARK), _foreign_commands(scripts_folder(), [name]))))
    return found


def hidden_commands() -> list[str]:
    """Advice for each of our commands that a shell would not find first."""
    firsts = {name: shutil.which(name) for name in COMMANDS if _holds(scripts_folder() / name, _MARK)}
    return [
        f"`{name}` is {first or 'not on PATH'} here; activate this environment, or put {scripts_folder()} first on PATH"
        for name, first in firsts.items()
        if first is None or not _holds(Path(first).resolve(), _MARK)
    ]


def _owner(path: Path, is_ours: bool, theirs: list[Path]) -> tuple[str, str]:
    return ("another MPI's", str(path)) if theirs else ("tagwire's", str(path)) if is_ours else ("not installed", "")


def _site() -> Path:
    return Path(sysconfig.get_path("purelib"))


def _holds(path: Path, mark: str) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(256)


def _foreign_commands(folder: Path, names: list[str] | tuple[str, ...] = COMMANDS) -> list[Path]:
    return [folder / name for name in names if os.path.lexists(folder / name) and not _holds(folder / name, _MARK)]


def _foreign_packages() -> list[Path]:
    """Anywhere on the path, as ours would hide it or be hidden by it."""
    places = [place for place in sys.path if place != _IN_JOBS]
    specs = (PathFinder.find_spec("mpi4py", [place]) for place in places)
    modules = [Path(spec.origin) for spec in specs if spec and spec.origin]
    records = importlib.metadata.distributions(name="mpi4py", path=places)
    theirs = [each for each in records if each.read_text("INSTALLER") != f"{_INSTALLER}\n"]
    return [
        *(module for module in modules if not _holds(module, _PACKAGE_MARK)),
        *(Path(str(each.locate_file("mpi4py"))) for each in theirs),
    ]


def _refuse(theirs: list[Path]) -> None:
    if theirs:
        raise Rejected(
            f"{theirs[0]} exists and is not tagwire's, so nothing was installed. Uninstall that, or use another "
            "environment or folder. Jobs that tagwire starts get its mpi4py in any case"
        )


def _commands(folder: Path) -> dict[Path, str]:
    text = f'#!/bin/sh\n{_MARK}\nexec {shlex.quote(sys.executable)} -P -m tagwire_cli.mpiexec "$@"\n'
    return {folder / name: text for name in COMMANDS}


def _package() -> dict[Path, str]:
    """One module that hands over to `tagwire.mpi`, and a stub of each public module, which editors read."""
    package = _site() / "mpi4py"
    files = {package / "__init__.py": f"{_PACKAGE_MARK}\nfrom tagwire.mpi import _alias\n\n_alias.install()\n"}
    for source in _SOURCES.rglob("*.py"):
        relative = source.relative_to(_SOURCES)
        names = [name for name in relative.with_suffix("").parts if name != "__init__"]
        if not any(name.startswith("_") for name in names):
            module = ".".join(["tagwire.mpi", *names])
            more = "" if names else "".join(f"from {module} import {name} as {name}\n" for name in _NOT_IN_ALL)
            files[package / relative.with_suffix(".pyi")] = f"{_PACKAGE_MARK}\nfrom {module} import *\n{more}"
    return files | {package / "py.typed": f"{_PACKAGE_MARK}\n"}


def _metadata(files: dict[Path, str]) -> dict[Path, str]:
    """With this, pip counts mpi4py as installed, and can uninstall it too."""
    folder = _site() / f"mpi4py-{tagwire.mpi.__version__}.dist-info"
    metadata = {
        folder / "INSTALLER": f"{_INSTALLER}\n",
        folder / "METADATA": next(Path(_IN_JOBS).glob("mpi4py-*.dist-info/METADATA")).read_text(),
        folder / "WHEEL": f"Wheel-Version: 1.0\nGenerator: {_INSTALLER}\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        folder / "top_level.txt": "mpi4py\n",
    }
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, text in (files | metadata).items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(text)).digest()).rstrip(b"=").decode()
        rows.writerow([os.path.relpath(path, _site()), f"sha256={digest}", len(os.fsencode(text))])
    rows.writerow([os.path.relpath(folder / "RECORD", _site()), "", ""])
    return metadata | {folder / "RECORD": record.getvalue()}


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(text))
        if text.startswith("#!"):
            path.chmod(0o755)
