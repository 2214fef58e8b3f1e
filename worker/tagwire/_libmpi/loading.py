"""Puts our libmpi.so.12 in place before a library is loaded, and looks afterwards at which MPI that has got.

The dynamic linker takes a library that is already loaded for any request with its SONAME, whatever the RPATH says.
"""

import os
import re
import sys
import warnings
from functools import cache

from tagwire._libmpi import linking
from tagwire_common.errors import Error

PATH = os.path.join(os.path.dirname(__file__), "libmpi.so.12")
ALLOW_VARIABLE = "TAGWIRE_ALLOW_OTHER_MPI"

users: set[str] = set()
"""The loaded files that depend on it."""
_load_once = cache(linking.load)


def prepare() -> None:
    _load_once(PATH)
    # Cython warns if a class is larger than the one that an extension was compiled for. Ours begin as that does.
    warnings.filterwarnings("ignore", r"mpi4py\.MPI\.\w+ size changed", RuntimeWarning)


def redirect(name: object) -> object:
    """For ctypes and cffi, which programs ask for MPI by any of its names, or through mpi4py's extension module."""
    if not isinstance(name, str | bytes | os.PathLike) or os.environ.get(ALLOW_VARIABLE):
        return name
    file = os.fsdecode(name)
    is_mpi = re.fullmatch(r"libmpi(ch)?\.so(\.12[.\d]*)?", os.path.basename(file))
    return PATH if is_mpi or file == getattr(sys.modules.get("tagwire.mpi.MPI"), "__file__", None) else name


def inspect(name: object, user: str) -> None:
    """`name` is the file that has just been loaded, if any, and `user` is what the program knows it as."""
    named = [os.fsdecode(name)] if isinstance(name, str | bytes | os.PathLike) else []
    found = {path: linking.mpi_of(path) for path in (*named, *linking.new_objects()) if path != PATH}
    users.update(path for path, mpi in found.items() if mpi == PATH)
    if (others := {*found.values()} - {None, PATH}) and not os.environ.get(ALLOW_VARIABLE):
        # Not an ImportError, which programs take as a reason to run alone.
        raise Error(_explain(user, os.path.normpath(str(others.pop()))))
    if PATH in found.values() or name == PATH:
        attach()


def attach() -> None:
    """From here on C code may call MPI, and read the handle in any of the program's objects."""
    from tagwire._libmpi import dispatch, leaving
    from tagwire._native import handles

    handles.number_all()
    leaving.prepare()
    linking.use_dispatcher(dispatch.address())


def _explain(user: str, other: str) -> str:
    if ".so.12" not in os.path.basename(other):
        cause = "It was built for an MPI with another binary interface than MPICH's, such as Open MPI"
        remedy = 'Install its MPICH build (conda-forge: `conda install mpich "h5py=*=mpi_mpich*"`, and so on)'
    elif os.path.basename(other).startswith("libmpi.so.12"):
        cause = "That was loaded before tagwire's libmpi.so.12, or by its full path"
        remedy = "Start the program with `tagwire run` or import mpi4py first, and take MPI out of LD_PRELOAD"
    else:
        cause = "It has a copy of MPI of its own"
        remedy = "Install a build that links to libmpi.so.12, such as conda-forge's for MPICH"
    return (
        f"{user} uses another MPI library, {other}, which knows nothing of this job's ranks. {cause}. {remedy}. "
        f"If it is only to work within each process, set {ALLOW_VARIABLE}=1."
    )
