"""Tells the C front when the program loads native code: an extension module, or a library through ctypes or cffi.

Like `_tagwire_site`, this runs on every Python 3, and imports only what a Python has loaded by then. The front itself
is imported at the first such load, so a program that has none pays nothing.
"""

import _imp
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WITHOUT_MPI = {"tagwire", "msgspec", "numpy", "zmq", *getattr(sys, "stdlib_module_names", ())}
_create_dynamic = _imp.create_dynamic


def _load(user: str, name: "Any", load: "Any") -> "Any":
    try:
        loading = __import__("tagwire._libmpi.loading", fromlist=["prepare"])
    except (ImportError, RuntimeError) as unusable:  # This Python cannot be a rank, which matters only if it uses MPI.
        loaded = load(name)
        with open("/proc/self/maps", "rb") as maps:
            if b"/libmpi." in maps.read():
                raise RuntimeError(user + " uses MPI, but " + str(unusable)) from None
        return loaded
    loading.prepare()
    name = loading.redirect(name)
    loaded = load(name)
    loading.inspect(name, user)
    return loaded


def _create_extension(spec: "Any", *file: "Any") -> "Any":
    try:
        if spec.name.partition(".")[0] in _WITHOUT_MPI:
            return _create_dynamic(spec, *file)
        module = _load(spec.name, spec.origin, lambda _: _create_dynamic(spec, *file))
    except BaseException as error:
        _hide_own_frames(error)
        raise
    if spec.name == "_cffi_backend":
        _watch(module, "load_library")
    return module


def _watch(module: "Any", function: str) -> None:
    plain = getattr(module, function)

    def open_library(name: "Any", *flags: "Any") -> "Any":
        try:
            return _load(str(name), name, lambda name: plain(name, *flags)) if name else plain(name, *flags)
        except BaseException as error:
            _hide_own_frames(error)
            raise

    setattr(module, function, open_library)


def _hide_own_frames(error: BaseException) -> None:
    """A library that fails to load has nothing to do with this module."""
    while error.__traceback__ and error.__traceback__.tb_frame.f_globals is globals():
        error.__traceback__ = error.__traceback__.tb_next


def adapt_ctypes(ctypes: "Any") -> None:
    _watch(ctypes, "_dlopen")


def catch_up() -> None:
    """For a process outside any job, in which `mpi4py` has only now come to mean tagwire's."""
    adapt_ctypes(__import__("ctypes"))
    if "_cffi_backend" in sys.modules:
        _watch(sys.modules["_cffi_backend"], "load_library")
    _load("A module that was imported before mpi4py", None, lambda _: None)


vars(_imp)["create_dynamic"] = _create_extension
