"""A job's requirements file as a worker sees it, with the project's own packages that it names."""

import hashlib
import importlib.metadata
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from tagwire_common.files.requirements import references


class Requirements:
    """The installer runs in `top`. `shipped` is the job's folder, which the environment will outlive."""

    def __init__(self, name: str, top: Path, shipped: Path | None, stdin_file: str | None = None) -> None:
        self.name = name
        self.top = top
        self.file = (shipped or top) / name
        self._references = references(self.file, top)
        self._stdin = shipped / stdin_file if shipped and stdin_file else None
        self._shipped = {each.path for each in self._references if shipped and each.path.is_relative_to(shipped)}

    def key(self, base: str, env: Mapping[str, str]) -> str:
        """Covers what the file says, the variables that it expands, and the shipped packages that it names."""
        digest = hashlib.sha256(base.encode())
        for each in self._references:
            expanded = [env.get(name) for name in re.findall(r"\$\{(\w+)\}", each.text or "")]
            digest.update(ascii(expanded).encode())
            if each.text is None and each.path not in self._shipped:
                digest.update(bytes(each.path))
                continue
            for file in sorted(filter(Path.is_file, each.path.rglob("*"))) if each.path.is_dir() else [each.path]:
                if file != self._stdin:
                    with file.open("rb") as contents:
                        name = bytes(file.relative_to(each.path))
                        digest.update(name + hashlib.file_digest(contents, "sha256").digest())
        return digest.hexdigest()[:20]

    def flags(self) -> list[str]:
        """A shipped project cannot stay editable, since its folder goes with the job. One on the worker's disk must."""
        editable = {each.path in self._shipped for each in self._references if each.is_editable}
        if len(editable) > 1:
            raise ValueError(
                f"cannot install {self.name}: it has -e both for a shipped project and for one on the workers' disk; "
                "drop the -e of the shipped one"
            )
        file = self.file.relative_to(self.top) if self.file.is_relative_to(self.top) else self.file
        return [f"--requirement={file}", *["--no-editable"] * (True in editable)]


def add_built_files(python: str, source_folders: list[Path]) -> None:
    """Shipped packages hide the copies that were built from them, so they need the extensions and generated files."""
    sites = [str(site) for site in Path(python).parent.parent.glob("lib/*/site-packages")]
    for distribution in importlib.metadata.distributions(path=sites):
        if "dir_info" not in (distribution.read_text("direct_url.json") or ""):
            continue
        for file in distribution.files or ():
            for folder in source_folders if file.parts[0].isidentifier() and "__pycache__" not in file.parts else ():
                if (folder / file.parts[0]).is_dir() and not (folder / file).exists():
                    (folder / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(str(file.locate()), folder / file)
