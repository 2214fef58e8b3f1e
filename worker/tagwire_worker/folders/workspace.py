"""What one submitted job needs on a worker besides slots: its files and its Python."""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from tagwire_common.errors import Error
from tagwire_common.files import names
from tagwire_common.files.saving import save
from tagwire_common.files.transfer import Damaged, Downloads, stored_files
from tagwire_common.protocol.files import Call, Entry, Request
from tagwire_common.protocol.messages import Collect, Prepare
from tagwire_common.spec import BundleRef
from tagwire_common.system.loop import Loop
from tagwire_common.system.machine import explain
from tagwire_worker.folders.deliveries import Deliveries
from tagwire_worker.folders.environments import Cancelled, Environments
from tagwire_worker.folders.job_folder import JobFolder
from tagwire_worker.folders.requirements import Requirements, add_built_files
from tagwire_worker.folders.unpacking import unpack
from tagwire_worker.launch import command
from tagwire_worker.launch.plan import Setting

_RETRY_SECONDS = 0.5
_SHORTEST_SECRET = 4  # Hiding values such as "1" would garble the text.

_T = TypeVar("_T")


class Workspaces(NamedTuple):
    """What a standing worker has for them."""

    call: Call
    deliveries: Deliveries
    environments: Environments


class Workspace:
    """Its methods are for the loop, and so are their callbacks. The work is done on threads."""

    def __init__(self, loop: Loop, shared: Workspaces, order: Prepare) -> None:
        self._loop = loop
        self._shared = shared
        self._order = order
        self._delivery = shared.deliveries.create(order.job) if order.spec.bundle else None
        self.folder = str(self._delivery.folder.path) if self._delivery else ""
        self.setting = Setting(self.folder or os.curdir)
        self._cancelled = threading.Event()
        self._environment = contextlib.ExitStack()
        self._preparing: threading.Thread | None = None
        self._collected: dict[str, bool] = {}

    def prepare(self, then: Callable[[str], object]) -> None:
        """`then` gets what has gone wrong, if anything."""

        def work() -> None:
            problem = ""
            try:
                self._prepare()
            except Cancelled:
                return
            except Exception as error:  # Whatever it is, the job must hear of it or it would wait for ever.
                problem = self._without_secrets(explain(error) or repr(error))
            finally:
                if self._cancelled.is_set():
                    self._environment.close()
            self._loop.call_soon_threadsafe(then, problem)

        self._preparing = threading.Thread(target=work, name="tagwire-prepare", daemon=True)
        self._preparing.start()

    def collect(self, order: Collect, then: Callable[[], object]) -> None:
        """The order is repeated until it is answered."""

        def is_wanted(name: bytes) -> bool:
            return names.matches(names.seen_from(self._order.spec.programs[0].cwd, name), order.only)

        def note(succeeded: bool) -> None:
            del self._collected[order.key]
            if succeeded:
                self._collected[order.key] = True
                then()

        if self._delivery is None or self._collected.get(order.key):
            then()
        elif order.key not in self._collected:
            self._collected[order.key] = False
            self._shared.deliveries.collect(
                self._delivery, is_wanted, lambda succeeded: self._loop.call_soon_threadsafe(note, succeeded)
            )

    def close(self, has_run: bool, then: Callable[[bool], object]) -> None:
        """`then` is told whether there are results, which are delivered from then on."""
        self._cancelled.set()
        self._environment.close()
        delivery = self._delivery

        def has_results() -> bool:
            assert delivery is not None
            if not has_run:
                if self._preparing:
                    self._preparing.join()
                return False
            found = True
            try:  # A file that a running job's fetch has stored may since have been deleted.
                found = bool(self._order.spec.resumed or self._collected) or delivery.folder.has_changes()
            finally:
                self._loop.call_soon_threadsafe(then, found)
            return found

        if delivery is not None:
            self._shared.deliveries.finish(delivery, has_results)
        if delivery is None or not has_run:
            then(False)

    def _prepare(self) -> None:
        spec, delivery = self._order.spec, self._delivery
        if delivery and spec.bundle:
            with _explaining(f"cannot unpack the job's files in {self.folder}"):
                self._unpack(spec.bundle, delivery.folder)
        self.setting = Setting(self.setting.folder, self._pythons())
        if delivery:  # Only now, so that the installer sees no results, and what it leaves does not pass for one.
            with _explaining(f"cannot prepare the job's files in {self.folder}"):
                inherited = self._inherit(delivery.folder, delivery.job) if spec.resumed else {}
                delivery.folder.write_manifest(delivery.job, inherited)

    def _unpack(self, bundle: BundleRef, folder: JobFolder) -> None:
        with tempfile.TemporaryFile(dir=folder.path) as archive:
            archive.writelines(Downloads(self._call, [(bundle.sha256, bundle.nbytes)]).next())
            archive.seek(0)
            unpack(archive, folder.path)

    def _inherit(self, folder: JobFolder, job: str) -> dict[bytes, Entry]:
        """The results take the place of shipped files in their way, and stay newer than all the others."""
        files = names.assign(stored_files(self._call, job), self._order.ranks[0])
        entries = {name: file.entry for name, file in files.items()}
        their_folders = {parent for name in entries for parent in names.parents(name)}
        earlier = max(0.0, min((entry.modified_at for entry in entries.values()), default=time.time()) - 1)
        for name, _, _ in list(folder.walk()):
            if name in their_folders:
                os.unlink(folder.locate(name))
            else:
                os.utime(folder.locate(name), (earlier, earlier), follow_symlinks=False)
        for path in map(folder.locate, entries):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif os.path.lexists(path):
                os.unlink(path)
        for name, problem in save(self._call, entries, folder.path):
            if problem:
                raise ValueError(f"{names.as_text(name)}, of the job that it resumes: {problem}")
        return entries

    def _pythons(self) -> list[str]:
        spec, environments = self._order.spec, self._shared.environments
        if not spec.python and not spec.requirements:
            return []
        env = command.job_environment(spec.options.env, threads=1, hash_seed=0)
        pythons = [environments.find_python(spec.python, env, self._cancelled)] if spec.python else []
        if spec.requirements:
            directory = spec.programs[0].cwd or os.curdir
            top = Path(self.folder if self.folder and not os.path.isabs(directory) else directory).absolute()
            shipped = Path(self.folder) if self.folder else None
            requirements = Requirements(spec.requirements, top, shipped, spec.options.stdin_file)
            built = environments.built(pythons[0] if pythons else sys.executable, requirements, env, self._cancelled)
            pythons.insert(0, self._environment.enter_context(built))
            if shipped and spec.bundle:
                add_built_files(pythons[0], [shipped / name for name in spec.bundle.path])
        return pythons

    def _without_secrets(self, text: str) -> str:
        """An installer may repeat an address in which it has expanded a variable."""
        options = self._order.spec.options
        for name in sorted(options.variables, key=lambda each: -len(options.env[each])):
            if len(value := options.env[name]) >= _SHORTEST_SECRET:
                for form in (value, quote(value), quote(value, safe="")):
                    text = text.replace(form, f"${{{name}}}")
        return text

    def _call(self, request: Request, shape: type[_T], /) -> _T:
        """It waits for a broker that is away. One that no longer wants the job says so in the worker's session."""
        while not self._cancelled.is_set():
            try:
                return self._shared.call(request, shape)
            except Error:
                self._cancelled.wait(_RETRY_SECONDS)
        raise Cancelled


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, Damaged) as error:
        raise ValueError(f"{what}: {explain(error)}") from None
