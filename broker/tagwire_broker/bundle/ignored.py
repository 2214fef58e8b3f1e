"""What git ignores in a folder. Git itself is asked, since only it knows all of its rules."""

import os
import subprocess
import tempfile
from pathlib import Path


def ignored_paths(folder: Path) -> set[Path]:
    """The ignored files and folders below `folder`; none where git is not installed.

    Outside a repository, and in a folder that is itself ignored, the `.gitignore` files within it still count.
    """
    try:
        if _may_be_in_repository(folder) and _git(folder, "check-ignore", "--quiet", ".").returncode == 1:
            return _list_ignored(folder)
        if not (folder / ".gitignore").is_file():
            return set()
        with tempfile.TemporaryDirectory() as repository:
            _git(folder, "init", "--quiet", "--bare", "--template=", repository)
            return _list_ignored(folder, f"--git-dir={repository}", "--work-tree=.")
    except FileNotFoundError:
        return set()


def _may_be_in_repository(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in (folder, *folder.parents))


def _list_ignored(folder: Path, *settings: str) -> set[Path]:
    listing = _git(folder, *settings, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {folder / os.fsdecode(name) for name in listing.stdout.split(b"\0") if name}


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
