"""Starting and ending MPI, and what it says about itself."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Collection
from typing import Any, TypeVar, cast

import tagwire.mpi
from tagwire import _constants as c
from tagwire._errors import error
from tagwire._rank import process
from tagwire.mpi._comm import finalization
from tagwire.mpi._comm.classes import COMM_SELF, COMM_WORLD
from tagwire.mpi._comm.creation import Policy
from tagwire.mpi._comm.predefined import SELF, WORLD
from tagwire.mpi._errhandler import ERRORS_ABORT, ERRORS_ARE_FATAL, ERRORS_RETURN, Errhandler
from tagwire.mpi._info import describe_job
from tagwire_common.version import VERSION

__all__ = [
    "Finalize",
    "Get_abi_version",
    "Get_library_version",
    "Get_processor_name",
    "Get_version",
    "Init",
    "Init_thread",
    "Is_finalized",
    "Is_initialized",
    "Is_thread_main",
    "Pcontrol",
    "Query_thread",
    "Wtick",
    "Wtime",
    "get_vendor",
]

T = TypeVar("T")

_LEVELS = {
    "single": c.THREAD_SINGLE,
    "funneled": c.THREAD_FUNNELED,
    "serialized": c.THREAD_SERIALIZED,
    "multiple": c.THREAD_MULTIPLE,
}
_POLICIES = {"exception": ERRORS_RETURN, "default": ERRORS_ARE_FATAL, "abort": ERRORS_ABORT, "fatal": ERRORS_ARE_FATAL}
FLAGS = dict.fromkeys(("1", "y", "yes", "on", "true"), True) | dict.fromkeys(("0", "n", "no", "off", "false"), False)

_now = time.perf_counter
_EPOCH = _now()
_TICK = time.get_clock_info("perf_counter").resolution
_VENDOR = "tagwire", tuple(int(part) for part in VERSION.split(".")[:3])

_main_thread: int | None = None
_level = c.THREAD_SINGLE


def _option(name: str) -> object:
    """An attribute of `rc`, unless the environment overrides it."""
    if text := os.environ.get(f"MPI4PY_RC_{name.upper()}", "").lower():
        is_size = name == "irecv_bufsz" and text.isdecimal()
        setattr(tagwire.mpi.rc, name, int(text) if is_size else FLAGS.get(text, text))
    value = getattr(tagwire.mpi.rc, name)
    return FLAGS.get(value, value) if isinstance(value, str) else value


def _choice(name: str, allowed: Collection[T], default: T) -> T:
    value: Any = _option(name)
    if value in tuple(allowed):
        return cast(T, value)
    warnings.warn(f"mpi4py.rc.{name}: unexpected value {value!r}", RuntimeWarning, stacklevel=2)
    return default


def initialize_on_import() -> None:
    initialize, threads = (_choice(name, (True, False), True) for name in ("initialize", "threads"))
    level = _LEVELS[_choice("thread_level", _LEVELS, "multiple")]
    for name in ("finalize", "fast_reduce", "recv_mprobe", "irecv_bufsz"):
        _option(name)  # they change nothing here, but programs read them back
    if Is_initialized():  # By C code.
        errhandler = join_job()
        for comm in (COMM_WORLD, COMM_SELF) if WORLD.usable and Policy.first_reaction else ():
            comm.Set_errhandler(errhandler)
    elif initialize:
        Init_thread(level if threads else c.THREAD_SINGLE)


def Init() -> None:
    """Joins the job. Importing `MPI` does this, unless `rc.initialize` is false."""
    Init_thread(c.THREAD_SINGLE)


def Init_thread(required: int = c.THREAD_MULTIPLE) -> int:
    """Joins the job, and grants `required`. Calls are safe from any thread at every level."""
    global _main_thread, _level
    if Is_initialized():
        raise error(c.ERR_OTHER, "MPI is initialized already; set mpi4py.rc.initialize = False to do it yourself")
    if required not in _LEVELS.values():
        raise error(c.ERR_ARG, f"{required} is not a thread level")
    errhandler, world = join_job(), process.world()
    WORLD.usable = SELF.usable = True
    for comm in COMM_WORLD, COMM_SELF:
        comm.Set_errhandler(errhandler)
    finalization.prepare()
    describe_job(world.size, list(_LEVELS)[required])
    _main_thread, _level = threading.get_ident(), required
    return required


def join_job() -> Errhandler:
    """What Init and a session both begin with. Returns the error handler that `rc.errors` asks for."""
    if SELF.core is None:
        world = process.world()
        WORLD.open(world)
        SELF.open(world.derive([process.config().rank], 0))
        SELF.core.name = SELF.name
        WORLD.usable = SELF.usable = False  # Without Init, they serve only the requests that have no communicator.
    policy = _choice("errors", _POLICIES, "exception")
    Policy.first_reaction = None if policy == "default" else _POLICIES[policy]._live_()
    return _POLICIES[policy]


def Finalize() -> None:
    """Ends the program's use of MPI, once every other rank has done so or ended."""
    for comm in COMM_SELF, COMM_WORLD:
        comm._delete_attributes_()
    finalization.await_the_others()
    for comm in COMM_SELF, COMM_WORLD:
        comm._live_().usable = False


def Is_initialized() -> bool:
    """Whether `Init` has been called."""
    return _main_thread is not None


def Is_finalized() -> bool:
    """Also true once the rank has left its job, which it does after running the program's destructors."""
    return _main_thread is not None and (not WORLD.usable or sys.is_finalizing())


def Query_thread() -> int:
    """Returns the level of thread support."""
    return _level


def Is_thread_main() -> bool:
    """Whether this thread called `Init`."""
    return threading.get_ident() == _main_thread


def Get_version() -> tuple[int, int]:
    """The version of the MPI standard."""
    return c.VERSION, c.SUBVERSION


def Get_abi_version() -> tuple[int, int]:
    """The standard's way to say that there is no binary interface."""
    return -1, -1


def Get_library_version() -> str:
    """Returns tagwire's name and version as text."""
    # Tools such as mpi-pytest search this text for a name that they know, to choose the options for mpiexec.
    return f"tagwire {VERSION}, whose mpiexec takes OpenMPI-style options"


def get_vendor() -> tuple[str, tuple[int, ...]]:
    """Returns the name "tagwire" and its version as numbers."""
    return _VENDOR


def Get_processor_name() -> str:
    """Returns the name of this host."""
    return os.uname().nodename


def Wtime() -> float:
    """Seconds since this module was imported."""
    return _now() - _EPOCH


def Wtick() -> float:
    """Returns the resolution of `Wtime`, in seconds."""
    return _TICK


def Pcontrol(level: int) -> None:
    """A hint for profiling tools, which MPI libraries themselves ignore."""
    if not 0 <= level <= 2:
        raise error(c.ERR_ARG, f"a profiling level is 0, 1 or 2, not {level}")
