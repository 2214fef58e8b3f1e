"""The mpi4py API on tagwire. Inside a job, `import mpi4py` gives this package. Importing it initialises nothing."""

import os
import sys
from collections.abc import Sequence
from typing import Any

__all__ = ["MPI"]

__version__ = "4.1.2"
"""The release of mpi4py whose API this is."""


class Rc:
    """Options that `MPI` reads when it is first imported. Set them as attributes, or call with keywords."""

    initialize: bool = True
    threads: bool = True
    thread_level: str = "multiple"
    finalize: bool | None = None
    fast_reduce: bool = True
    recv_mprobe: bool = True
    irecv_bufsz: int = 32768
    errors: str = "exception"

    def __init__(self, **kwargs: Any) -> None:
        self(**kwargs)

    def __call__(self, **kwargs: Any) -> None:
        for name in kwargs:
            self._check(name)
        vars(self).update(kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        self._check(name)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return "<mpi4py.rc>"

    @staticmethod
    def _check(name: str) -> None:
        if name not in Rc.__annotations__:
            raise TypeError(f"mpi4py.rc has no option {name!r}; it has {', '.join(Rc.__annotations__)}")


rc = Rc()
# So that `import mpi4py.rc` works.
sys.modules[f"{__name__}.rc"] = rc  # type: ignore[assignment]


def get_config() -> dict[str, str]:
    """Empty, as no MPI compiler was involved in building it."""
    return {}


def get_include() -> str:
    """The folder with `mpi4py/mpi4py.h`, and the same interface for Cython and SWIG. `mpi.h` comes from MPICH."""
    return os.path.join(os.path.dirname(__file__), "include")


def profile(name: str, *, path: str | Sequence[str] | None = None) -> None:
    """Raises ValueError, as for any profiler that is not found: Python's calls do not pass through C."""
    raise ValueError(f"profiler {name!r} not found: MPI profilers cannot attach to tagwire; use `tagwire run --trace`")
