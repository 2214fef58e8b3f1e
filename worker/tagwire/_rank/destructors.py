"""Runs the destructors of the program's remaining objects, while its rank is still in the job.

Python would run them only after it has stopped every other thread and made imports fail. A rank then hears nothing from
its worker, admits no new connection and cannot be diagnosed. So they are run just before that, in Python's steps:

1. Garbage is collected.
2. A module that reference counting alone can free is freed.
3. The collector finalizes what only `sys.modules` keeps alive.
4. It finalizes the globals of the modules that something else keeps alive, which Python would set to None one by one.
5. The program's modules are freed, for the objects that the collector cannot see into, such as an array's base.

Setting a module's globals to None frees an owner before what it holds, whereas the collector goes by age. So for the
objects of imported modules, step 3 leaves those that have an owner, and step 4 goes in rounds, from the outside in.

The collector decides what is finalized, so an object that native code still holds is left alone, and no destructor runs
twice. Python would have stopped the daemon threads by now, which we cannot, so all that they can reach is left to it
too. Steps 3 and 4 take nothing away: a destructor finds the remaining globals and modules in place. A program that has
no destructor of its own is spared all of this, unless it has loaded a C library that uses MPI.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal.getsignal` would call a handler's `__repr__`.
import _thread
import builtins
import contextlib
import functools
import gc
import io
import os
import signal
import sys
import typing
import weakref
from collections.abc import Container, Iterator
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CellType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    ModuleType,
)
from typing import Any

from tagwire._native import heap
from tagwire._progress import threads

_OWN_PACKAGES = {"tagwire", "tagwire_common", "mpi4py", "_tagwire_site", "_tagwire_loads"}
_DEPENDENCIES = {"msgspec", "numpy", "zmq"}
_STANDARD_LIBRARY = os.path.dirname(getattr(os, "__file__", ""))
_FRAME_ATTRIBUTES = ((GeneratorType, "gi_frame"), (CoroutineType, "cr_frame"), (AsyncGeneratorType, "ag_frame"))
_MOST_LEVELS_OF_OWNERS = 8


def run(frees_all: bool) -> None:
    """With `frees_all`, objects go that have no finalizer, since a C library's may call MPI as they are freed."""
    _forget_annotations()
    with _no_automatic_collections():
        if frees_all or _any_left():
            _destroy()
        if frees_all:
            _clear_program_modules()


def leave_to_python() -> None:
    """For a rank that has failed, whose destructors must not wait for the others.

    It does not wait for its threads either, and one that is cut off never lets go of the globals that it can reach.
    Files such as gzip's are whole only once they are closed, so those globals are cleared as Python's teardown begins.
    """
    _forget_annotations()
    if frames := _frames_in_use():
        namespaces = [frame.f_globals for frame in frames if not _is_library(str(frame.f_globals.get("__name__")))]
        holder = sys.modules[f"{__name__}.teardown"] = ModuleType(f"{__name__}.teardown")
        vars(holder)["clearer"] = _Clearer([getattr(sys.modules.get("__main__"), "__dict__", {}), *namespaces])


class _Clearer:
    def __init__(self, namespaces: list[dict[str, Any]]) -> None:
        self._namespaces = namespaces

    def __del__(self) -> None:
        for namespace in self._namespaces:
            _clear(namespace)


def _destroy() -> None:
    # The program's own streams are flushed once more after this, by when a destructor may have closed their files.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    with _fatal_interrupts():
        for generation in range(3):  # A full collection alone would put the youngest objects before the middle-aged.
            gc.collect(generation)
        _free_acyclic_modules()
        _finalize(every_module=False, waiting=_held_by_owners())
        _finalize_owners_first()
        if not _frames_in_use():  # A thread that still runs may import a module, or pickle one of its classes.
            with _unlisted([name for names in _program_modules() for name in names]):
                gc.collect()


def _clear_program_modules() -> None:
    """Python's last step with the modules that something keeps alive: the program, and then the latest imported."""
    in_use = _in_use_by_threads()
    listed = sorted(_program_modules(), key=lambda names: "__main__" in names)
    sys.meta_path[:] = [each for each in sys.meta_path if _is_library(str(getattr(each, "__module__", "")))]
    with _fatal_interrupts():
        for namespace in [heap.namespace_of(sys.modules[names[0]]) for names in reversed(listed)]:
            if id(namespace) not in in_use and not str(namespace.get("__file__")).endswith(".so"):
                _clear(namespace)
        gc.collect()


def free_objects_of(extensions: list[str]) -> None:
    """Takes the objects of these extension modules away from whatever still holds them, such as a logger or `sys`."""
    homes, in_use = tuple(f"{name}." for name in extensions), _in_use_by_threads()
    classes, found = [object], set[int]()
    while classes:
        kind = classes.pop()
        if id(kind) not in found and (
            f"{_home(kind)}.".startswith(homes) or found.intersection(map(id, kind.__bases__))
        ):
            found.add(id(kind))
        classes += type.__subclasses__(kind)
    with _no_automatic_collections(), _fatal_interrupts():
        _remove_handlers()
        _, _, class_namespaces = heap.survey()
        namespaces = [heap.namespace_of(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
        own = [each for each in namespaces if f"{each.get('__name__')}.".startswith(homes)]
        spared = in_use | set(map(id, [*own, *class_namespaces]))
        for holder in [*namespaces, *gc.get_objects()]:
            if id(holder) not in spared and not found.isdisjoint(map(id, map(type, gc.get_referents(holder)))):
                _drop_from(holder, found)
        gc.collect()


def _remove_handlers() -> None:
    sys.excepthook, sys.unraisablehook = sys.__excepthook__, sys.__unraisablehook__
    for name in "last_exc", "last_type", "last_value", "last_traceback":
        vars(sys).pop(name, None)
    for number in _signal.valid_signals():
        if callable(handler := _signal.getsignal(number)) and _is_own_callback(handler):
            with contextlib.suppress(ValueError):  # As in `_fatal_interrupts`.
                signal.signal(number, signal.SIG_DFL)


def _drop_from(holder: Any, classes: set[int]) -> None:
    if type(holder) is CellType:
        holder.cell_contents = None
        return
    if not issubclass(type(holder), dict | list):
        holder = {} if issubclass(type(holder), type) else _fields_of(holder)
    for key, value in list(dict.items(holder) if issubclass(type(holder), dict) else enumerate(holder)):
        if id(type(value)) in classes and not callable(value):
            holder[key] = None


def _fields_of(instance: object) -> Any:
    try:
        return object.__getattribute__(instance, "__dict__")
    except AttributeError:
        return {}


def _clear(namespace: dict[str, Any]) -> None:
    for name in reversed(list(namespace)):  # An object goes before the imports that its destructor uses.
        if name not in ("__builtins__", "__name__"):
            namespace[name] = None


def _forget_annotations() -> None:
    """`Optional[Point]` leaves the class in a cache, and through its methods every global of its module.

    Python would free that cache with `typing`. In a rank it cannot, as `gc.freeze` has set the module aside, and so the
    program's files would never be flushed.
    """
    for clear_cache in getattr(typing, "_cleanups", ()):
        clear_cache()


def _any_left() -> bool:
    finalizable, references, _ = heap.survey()
    return any(map(_has_own_finalizer, finalizable)) or any(_is_own_callback(each) for _, each in references)


def _free_acyclic_modules() -> None:
    alone = not _frames_in_use()
    for names in _program_modules():
        if _is_acyclic(sys.modules.get(names[0])) and (alone or "__main__" in names):
            with _unlisted(names):
                pass


def _is_acyclic(module: ModuleType | None) -> bool:
    """Packages stay, as their modules cannot be imported without them."""
    return module is not None and heap.owns_namespace(module) and "__path__" not in heap.namespace_of(module)


def _finalize_owners_first() -> None:
    """Those that hold each other, or are held by one that stays, come last and in the collector's order."""
    held_before = 0
    for levels_left in reversed(range(_MOST_LEVELS_OF_OWNERS)):
        if not _any_left():
            return
        held = _held_by_owners() if levels_left else []
        if len(held) == held_before:
            held = []
        _finalize(every_module=True, waiting=held)
        if not held:
            return
        held_before, held = len(held), []


def _held_by_owners() -> list[object]:
    """The objects with a finalizer that are part of another such object of an imported module."""
    finalizable, _, classes = heap.survey()
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)]
    shared = set(map(id, [*classes, *modules, *map(heap.namespace_of, modules)]))
    imported = [each for each in modules if _name_of(each) != "__main__" and not _is_library(_name_of(each))]
    theirs = _reachable(gc.get_referents(*map(heap.namespace_of, imported)), shared)
    owners = [each for each in finalizable if id(each) in theirs and _has_own_finalizer(each)]
    parts = _reachable(gc.get_referents(*owners), shared)
    return [each for each in finalizable if id(each) in parts]


def _reachable(roots: list[object], barred: Container[int]) -> set[int]:
    """The identities of the roots and of all that they lead to, other than through the barred."""
    found: set[int] = set()
    while roots:
        fresh = {id(each): each for each in roots if id(each) not in found and id(each) not in barred}
        found.update(fresh)
        roots = gc.get_referents(*filter(gc.is_tracked, fresh.values()))
    return found


def _finalize(every_module: bool, waiting: list[object]) -> None:
    """The globals of `__main__` go in the first round even if a hook, a handler or a cache refers to them.

    Otherwise they would keep the modules that they use alive too, and be finalized among or after those.
    """
    containers, spared = _divide_heap(every_module)
    heap.finalize_contents(containers, [*spared, *waiting])


def _divide_heap(every_module: bool) -> tuple[list[object], list[object]]:
    """The containers whose contents are to be finalized, and the objects that must be spared."""
    finalizable, references, classes = heap.survey()
    in_use = _in_use_by_threads()
    containers: list[object] = [sys.modules, *_handlers(), *([] if in_use else [vars(builtins)])]
    spared: list[object] = [value for value in list(vars(builtins).values()) if _is_library(_home(type(value)))]
    doomed = set()
    for module in list(sys.modules.values()):
        name = _name_of(module)
        if _is_library(name):
            spared.append(module)
        elif every_module or name == "__main__":
            containers.append(heap.namespace_of(module))
            doomed.add(name)
    containers += [each for each in classes if type(home := each.get("__module__")) is str and home in doomed]
    # Files stay open for every destructor and thread. Freeing them closes them, and in the right order.
    spared += [each for each in finalizable if issubclass(type(each), io.IOBase) and not _has_own_finalizer(each)]
    for reference, callback in references:
        # The engine finds communicators and requests through weak references, say to tell them of a death.
        target = reference() if type(reference) in (weakref.ref, weakref.KeyedRef) else None
        if _home(type(target)).partition(".")[0] in _OWN_PACKAGES:
            spared.append(target)
        elif every_module and _is_own_callback(callback):  # It is only called if the reference outlives its target.
            spared.append(reference)
    return [each for each in containers if id(each) not in in_use], spared


def _handlers() -> Iterator[object]:
    """What ties the program's objects to the interpreter's hooks. They stay installed until the rank has left."""
    for handler in (sys.excepthook, sys.unraisablehook, *map(_signal.getsignal, _signal.valid_signals())):
        if _is_own_callback(handler) and callable(handler):
            yield handler
            yield from (handler.__closure__ or ()) if type(handler) is FunctionType else ()


@contextlib.contextmanager
def _unlisted(names: list[str]) -> Iterator[None]:
    """Takes modules out of `sys.modules`, and puts back those that survive, which Python has yet to clear."""
    survivors = {name: weakref.ref(sys.modules[name]) for name in names if sys.modules.get(name) is not None}
    for name in survivors:
        sys.modules[name] = None  # type: ignore[assignment]  # An import then fails, and does not run the module again.
    try:
        yield
    finally:
        sys.modules.update({name: module for name, found in survivors.items() if (module := found()) is not None})


@contextlib.contextmanager
def _no_automatic_collections() -> Iterator[None]:
    """One would reorder the objects in our lists. On Python 3.11, it could also let a thread leave a frame we read."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _fatal_interrupts() -> Iterator[None]:
    """Ctrl-C ends the process, as it does in Python's own teardown. A destructor would ignore a KeyboardInterrupt."""
    replaced = False
    if _signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        with contextlib.suppress(ValueError):  # An application that embeds Python may end it from any thread.
            replaced = bool(signal.signal(signal.SIGINT, signal.SIG_DFL))
    try:
        yield
    finally:
        if replaced:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _frames_in_use() -> list[FrameType]:
    """Those of the program's other threads."""
    found = []
    frames = sys._current_frames()
    del frames[_thread.get_ident()]
    for ident in frames.keys() - threads.own:
        frame: FrameType | None = frames[ident]
        while frame is not None:
            found.append(frame)
            frame = frame.f_back
    return found


def _in_use_by_threads() -> set[int]:
    """The identities of what those threads can reach, short of the libraries, through which they could reach all."""
    roots = [value for frame in _frames_in_use() for value in (frame.f_globals, *list(frame.f_locals.values()))]
    libraries = [each for each in list(sys.modules.values()) if _is_library(_name_of(each))]
    namespaces = [heap.namespace_of(each) for each in libraries if issubclass(type(each), ModuleType)]
    return _reachable(roots, set(map(id, [*libraries, *namespaces])))


def _program_modules() -> list[list[str]]:
    """The names under which each is listed."""
    names: dict[int, list[str]] = {}
    for name, module in list(sys.modules.items()):
        if not _is_library(_name_of(module)):
            names.setdefault(id(module), []).append(name)
    return list(names.values())


def _has_own_finalizer(value: Any) -> bool:
    for kind, attribute in _FRAME_ATTRIBUTES:
        if type(value) is kind:
            frame = getattr(value, attribute)
            return frame is not None and not _is_library(str(frame.f_globals.get("__name__")))
    return not _is_library(_home(type(value)))


def _is_own_callback(callback: Any) -> bool:
    if callback is None or type(callback) is BuiltinFunctionType:
        return False
    return type(callback) is not FunctionType or not _is_library(str(callback.__module__))


def _home(kind: type) -> str:
    """The name of the module that defines a class, without asking its metaclass."""
    try:
        return str(vars(type)["__module__"].__get__(kind))
    except AttributeError:
        return "builtins"


def _name_of(module: object) -> str:
    """`sys.modules` can hold any object. One that is no module is left to Python, like those of the library."""
    if not issubclass(type(module), ModuleType):
        return "builtins"
    return str(heap.namespace_of(module).get("__name__"))  # type: ignore[arg-type]


@functools.cache
def _is_library(name: str) -> bool:
    """Whether tagwire may need this module until the rank has left. Every other is the program's own."""
    package = name.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _OWN_PACKAGES or package in _DEPENDENCIES
    module = sys.modules.get(package)
    file = heap.namespace_of(module).get("__file__") if type(module) is ModuleType else None
    return not (isinstance(file, str) and file.endswith(".py")) or file.startswith(_STANDARD_LIBRARY)
