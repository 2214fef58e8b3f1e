"""The Python that runs a job's ranks: one that the job names, or one that uv builds from its requirements."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from tagwire_common.system.containment import contained
from tagwire_worker.folders.requirements import Requirements

KEEP_DAYS = 30
"""An environment that no job has used for this long is deleted."""

_READY = ".tagwire-ready"
_POLL_SECONDS = 0.05
_PRUNE_SECONDS = 3600.0
_LONGEST_WORDS = 16 << 10
# No platform fits the marker, so the resolver drops these two wherever they are asked for. Ranks get the worker's.
_OVERRIDES = "mpi4py; sys_platform == 'none'\ntagwire; sys_platform == 'none'\n"
_DESCRIBE = """
import json, os, site, sys, tagwire._rank
tagwire._rank.require_native()
sites = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
print(json.dumps([sys.version, os.uname().machine, sys.prefix, sites]))
"""


class Cancelled(Exception):
    pass


class Environments:
    """Workers may share the root. A job holds a shared lock on its environment, and whoever changes one holds it alone.

    An environment has the packages of its requirements file. Behind them, it sees those of the Python it was made from.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._cache = root / "uv-cache"
        self._descriptions: dict[str, str] = {}

    def find_python(self, name: str, env: Mapping[str, str], cancelled: threading.Event) -> str:
        """Raises ValueError unless it can run ranks. `env` is theirs."""
        path = os.path.expanduser(name)
        path = os.path.join(path, "bin", "python") if os.sep in path and os.path.isdir(path) else path
        if (python := shutil.which(path, path=env.get("PATH"))) is None:
            raise ValueError(f"--python: there is no Python at {path} on this worker")
        python = os.path.abspath(python)
        self._describe(python, env, cancelled)
        return python

    @contextlib.contextmanager
    def built(
        self, python: str, requirements: Requirements, env: Mapping[str, str], cancelled: threading.Event
    ) -> Iterator[str]:
        """The interpreter of the environment. Raises ValueError."""
        is_known = python == sys.executable and python in self._descriptions
        description = self._descriptions[python] if is_known else self._describe(python, env, cancelled)
        folder = self._root / requirements.key(description, env)
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(f"{folder}.lock", "ab") as lock:
            while not (_try_lock(lock, fcntl.LOCK_SH) and (folder / _READY).exists()):
                fcntl.flock(lock, fcntl.LOCK_UN)
                if _try_lock(lock, fcntl.LOCK_EX):
                    if not (folder / _READY).exists():
                        installer = _Installer(self._cache, requirements, env, lock, cancelled)
                        installer.build(folder, python, json.loads(description)[-1])
                elif cancelled.wait(_POLL_SECONDS):
                    raise Cancelled
            (folder / _READY).touch()
            yield str(folder / "bin" / "python")

    def prune_regularly(self) -> None:
        def work() -> None:
            while True:
                with contained("delete old environments"):
                    self.prune()
                time.sleep(_PRUNE_SECONDS)

        threading.Thread(target=work, name="tagwire-prune", daemon=True).start()

    def prune(self) -> None:
        pruned = False
        for ready in self._root.glob(f"*/{_READY}"):
            with contextlib.suppress(OSError), open(f"{ready.parent}.lock", "ab") as lock:
                if time.time() - ready.stat().st_mtime > KEEP_DAYS * 86400 and _try_lock(lock, fcntl.LOCK_EX):
                    ready.unlink()
                    shutil.rmtree(ready.parent)
                    pruned = True
        if pruned:  # uv waits for those who are using its cache.
            subprocess.run([_uv(), "cache", "clean", "--cache-dir", self._cache], capture_output=True, check=False)

    def _describe(self, python: str, env: Mapping[str, str], cancelled: threading.Event) -> str:
        status, words = _run([python, "-c", _DESCRIBE], Path("/"), env, cancelled)
        lines = words.strip().splitlines() or [f"it exited with status {status}"]
        description = next((line for line in reversed(lines) if line.startswith('["')), None)
        if status or description is None:
            raise ValueError(f"{python} cannot run ranks: {lines[-1].removeprefix('RuntimeError: ')}")
        self._descriptions[python] = description
        return description


class _Installer:
    def __init__(
        self,
        cache: Path,
        requirements: Requirements,
        env: Mapping[str, str],
        lock: IO[bytes],
        cancelled: threading.Event,
    ) -> None:
        # A package's build must not run as though it were a rank.
        own = {name: value for name, value in env.items() if not name.startswith("TAGWIRE_") and name != "PYTHONPATH"}
        self._env = {"UV_CACHE_DIR": str(cache), **own, "NO_COLOR": "1", "UV_NO_WRAP": "1"}
        self._requirements = requirements
        self._lock = lock
        self._cancelled = cancelled

    def build(self, folder: Path, python: str, sites: list[str]) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        try:
            self._uv("venv", "--no-project", "--python", python, str(folder))
            # uv would split the flag's value at spaces, which the folder's path may have.
            (overrides := folder / "overrides.txt").write_text(_OVERRIDES)
            with overrides.open() as file:
                arguments = ("--python", str(folder), f"--overrides=/proc/{os.getpid()}/fd/{file.fileno()}")
                self._uv("pip", "install", *arguments, *self._requirements.flags())
            for packages in folder.glob("lib/*/site-packages"):
                lines = (f"import site; site.addsitedir({site!a})\n" for site in sites)
                (packages / "zz-worker-packages.pth").write_text("".join(lines))
            (folder / _READY).touch()
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _uv(self, *arguments: str) -> None:
        """It inherits the lock, so that nobody builds beside one that has outlived its worker."""
        status, words = _run(
            [_uv(), *arguments], self._requirements.top, self._env, self._cancelled, self._lock.fileno()
        )
        if status:
            lines = (line for line in words.strip().splitlines() if not line.startswith("Using Python"))
            raise ValueError("\n".join([f"cannot install {self._requirements.name}; uv says:", *lines]))


def _uv() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def _try_lock(lock: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _run(
    argv: list[str], folder: Path, env: Mapping[str, str], cancelled: threading.Event, *descriptors: int
) -> tuple[int, str]:
    """Its status, and the end of what it has printed."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=descriptors,
            start_new_session=True,
        )
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            if cancelled.is_set() and process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise Cancelled
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LONGEST_WORDS))
        return process.returncode, output.read().decode(errors="replace")
