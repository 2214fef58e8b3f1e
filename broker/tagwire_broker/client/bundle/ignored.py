"""What git ignores in a folder. Git itself is asked, since only it knows all of its rules."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tagwire_broker.api.errors import Rejected


def ignored_paths(folder: Path, top: Path) -> set[Path]:
    """The ignored files and folders below `folder`; none where git is not installed.

    Outside a repository, `top` stands for its root. In a folder that is itself ignored, only its own rules count.
    """
    try:
        if (folder / ".git").exists() or (_may_be_in_repository(folder) and not _is_ignored(folder)):
            with contextlib.suppress(subprocess.CalledProcessError):  # Git distrusts another user's repository.
                return _list_ignored(folder)
        for root in (top, folder):
            if folder.is_relative_to(root) and any((root / name).exists() for name in (".gitignore", ".git")):
                with tempfile.TemporaryDirectory() as repository:
                    _git(folder, "init", "--quiet", "--bare", "--template=", repository)
                    settings = (f"--git-dir={repository}", f"--work-tree={root}")
                    if root == folder or not _is_ignored(folder, *settings):
                        return _list_ignored(folder, *settings)
    except FileNotFoundError:
        pass
    except subprocess.CalledProcessError as error:
        raise Rejected(f"git cannot say what it ignores in {folder}: {os.fsdecode(error.stderr).strip()}") from None
    return set()


def _is_ignored(folder: Path, *settings: str) -> bool:
    """Also true if git fails."""
    return _git(folder, *settings, "check-ignore", "--quiet", ".").returncode != 1


def _may_be_in_repository(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in folder.parents)


def _list_ignored(folder: Path, *settings: str) -> set[Path]:
    listing = _git(folder, *settings, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listing.check_returncode()
    return {folder / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
