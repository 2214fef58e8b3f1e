"""Sets up a Python that starts inside a job: puts our `mpi4py` first, makes output live, lends it tagwire, gives
pdb a way to the user, and watches for libraries that use MPI.

`tagwire.pth` imports this in tagwire's own environment, whatever has become of PYTHONPATH, and `sitecustomize` does in
any other. So it runs on every Python 3, and imports only what a Python has loaded by then.
"""

import _imp
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

FOLDER = os.path.dirname(__file__)
_PACKAGE = os.path.dirname(os.path.dirname(FOLDER))
_DEPENDENCIES = ("msgspec", "numpy", "tagwire_common", "zmq")

before_immediate_exit: "list[Any]" = []


class UnbufferedFile(io.FileIO):
    """Writes all that it is given.

    With `python -u`, text goes straight to a plain FileIO, and the rest of a write that a signal cuts short is lost. A
    buffered file would hold back unfinished lines, and raises if a signal handler prints in the middle of a write.
    """

    def write(self, data: "Any", _write: "Any" = io.FileIO.write) -> int:  # Globals may be gone in a late destructor.
        done: int = _write(self, data) or 0
        if type(data) is bytes and done == len(data):
            return done
        whole = memoryview(data).tobytes()
        while done < len(whole):
            written = _write(self, memoryview(whole)[done:])
            if written is None:  # Somebody has made the descriptor non-blocking.
                import select

                select.select([], [self], [])
            done += written or 0
        return done

    @property
    def raw(self) -> "UnbufferedFile":
        return self


def reopen(descriptor: int) -> None:
    """Replaces a standard stream by one that suits what its descriptor now is."""
    name = ("stdin", "stdout", "stderr")[descriptor]
    old = getattr(sys, name)
    live = descriptor > 0 and os.environ.get("PYTHONUNBUFFERED") != ""
    raw = (UnbufferedFile if live else io.FileIO)(descriptor, "w" if descriptor else "r", closefd=False)
    raw.name = "<" + name + ">"
    buffer = raw if live else io.BufferedWriter(raw) if descriptor else io.BufferedReader(raw)
    by_line = not live and (name == "stderr" or raw.isatty())
    new = io.TextIOWrapper(buffer, old.encoding, old.errors, "\n", by_line, live or old.write_through)
    vars(new)["mode"] = old.mode
    setattr(sys, name, new)
    setattr(sys, "__" + name + "__", new)


class _Lender:
    """The last finder, so that an environment's own packages come first."""

    def __init__(self) -> None:
        self._lent = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name == "tagwire":
            _require_same_version()
            self._lent, places = True, [os.path.dirname(_PACKAGE)]
        elif name in _DEPENDENCIES and self._lent:
            places = os.environ.get("TAGWIRE_PATH", "").split(os.pathsep)
        else:
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, places)


class _ShippedFirst:
    """The first finder. Of the places that an import would search, it tries those in a submitted job's folder.

    So shipped code wins over a copy on the worker, however that was installed: an editable install may have a finder
    of its own, ahead of every path. Putting the folder at the head of `sys.path` would not beat that, and would let a
    `queue.py` of the user's stand in for the standard library before the program has even started.
    """

    def __init__(self, folder: str) -> None:
        self._inside = os.path.join(folder, "")
        self._spared = {"mpi4py", "tagwire", "sitecustomize", *_DEPENDENCIES, *getattr(sys, "stdlib_module_names", ())}

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name.partition(".")[0] in self._spared:
            return None
        try:
            places = [each or os.getcwd() for each in (sys.path if path is None else path) if isinstance(each, str)]
        except FileNotFoundError:  # The working directory has been deleted.
            return None
        shipped = [place for place in places if os.path.join(place, "").startswith(self._inside)]
        if not shipped:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, shipped, target)
        return spec if spec is not None and spec.loader is not None else None  # A bare folder may be mere data.


class _Adapter:
    """Adapts two modules of the standard library as they are imported, so a program that uses neither pays nothing.

    `breakpoint()` calls `pdb.set_trace` only by default, so PYTHONBREAKPOINT and the program's own hook keep working.
    """

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != "ctypes" and (name != "pdb" or "TAGWIRE_JOIN" not in os.environ):
            return None
        from importlib.machinery import PathFinder

        adapt, file = (_adapt_pdb, "pdb.py") if name == "pdb" else (_loads.adapt_ctypes, "ctypes/__init__.py")
        spec: Any = PathFinder.find_spec(name)
        if spec is None or spec.origin != os.path.join(os.path.dirname(os.__file__), file):
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: "Any") -> None:
            execute(module)
            adapt(module)

        spec.loader.exec_module = execute_and_adapt
        return spec  # type: ignore[no-any-return]


def _adapt_pdb(pdb: "Any") -> None:
    import functools

    if not os.path.exists(_engine_file()):  # Unless it has a tagwire of its own, this Python cannot import one.
        from importlib.machinery import PathFinder

        if "tagwire" not in sys.modules and PathFinder.find_spec("tagwire") is None:
            return
    plain_post_mortem = pdb.post_mortem

    @functools.wraps(pdb.set_trace)
    def set_trace(**options: "Any") -> None:
        from tagwire._rank import debugger

        debugger.set_trace(sys._getframe(1), **options)

    @functools.wraps(plain_post_mortem)
    def post_mortem(*arguments: "Any", **options: "Any") -> None:
        from tagwire._rank import debugger

        debugger.post_mortem(plain_post_mortem, *arguments, **options)

    pdb.set_trace, pdb.post_mortem = set_trace, post_mortem


def put_shipped_code_first() -> None:
    """Called again after the last .pth file has had its say."""
    folder = os.environ.get("TAGWIRE_JOB_FOLDER")
    if folder and sys.version_info >= (3, 10):
        for name in filter(None, os.environ.get("TAGWIRE_JOB_PATH", "").split("//")):  # No plain path has two slashes.
            place = os.path.normpath(os.path.join(folder, name))
            sys.path.extend([place] * (place not in sys.path))
        sys.meta_path[:] = [_ShippedFirst(folder)] + [each for each in sys.meta_path if type(each) is not _ShippedFirst]


def _engine_file() -> str:
    return os.path.join(_PACKAGE, "_progress", "loop" + _imp.extension_suffixes()[0])


def _require_same_version() -> None:
    """Not an ImportError, which many programs take as a reason to run alone."""
    if not os.path.exists(_engine_file()):
        version = ".".join(map(str, sys.version_info[:2]))
        advice = "install tagwire there too, with `" + sys.executable + " -m pip install` and its folder or wheel"
        if sys.version_info[:2] < (3, 11):  # noqa: UP036
            advice = "tagwire needs Python 3.11 or later"
        raise RuntimeError(
            sys.executable + " is Python " + version + ", and cannot use the tagwire that started this job, which was "
            "built for another Python (" + _PACKAGE + "); " + advice
        )


def _exit(status: int, _exit_now: "Any" = os._exit, _observers: "Any" = before_immediate_exit) -> None:
    """Replaces `os._exit` before the program can bind it, since a wrapper may hide a rank's status."""
    for observer in _observers:
        observer(int(status) & 0xFF)
    _exit_now(status)


def _raise_system_exit(status: "Any" = None) -> None:
    """Up to Python 3.11, `sys.exit` makes no exception object, and so `runtime.failing` would not see its status."""
    raise SystemExit() if status is None else SystemExit(status)


vars(os)["_exit"] = _exit
if sys.version_info < (3, 12):
    vars(sys)["exit"] = _raise_system_exit
sys.path[:] = [FOLDER] + [place for place in sys.path if place != FOLDER]
sys.meta_path.append(_Lender())
sys.meta_path.insert(0, _Adapter())
_loads = __import__("_tagwire_loads")
if "ctypes" in sys.modules:
    _loads.adapt_ctypes(sys.modules["ctypes"])
put_shipped_code_first()
for _descriptor, _stream, _original in ((1, sys.stdout, sys.__stdout__), (2, sys.stderr, sys.__stderr__)):
    if _stream is _original and _stream is not None:
        _stream.flush()
        reopen(_descriptor)
