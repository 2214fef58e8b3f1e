"""An executor's options, from its arguments and the environment."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from tagwire.mpi._environment import FLAGS


class Options:
    """Like mpi4py, it ignores keywords that it does not know."""

    def __init__(
        self,
        max_workers: int | None,
        initializer: Callable[..., object] | None,
        initargs: Iterable[Any],
        keywords: dict[str, Any],
    ) -> None:
        if initializer is not None and not callable(initializer):
            raise TypeError(f"initializer must be callable, not {initializer!r}")
        if keywords.get("service"):
            raise ValueError("a pool cannot use a service, as that is another job; leave it to spawn its workers")
        given = keywords.get
        self.max_workers = _max_workers(max_workers)
        self.initializer, self.initargs, self.initkwargs = initializer, tuple(initargs), dict(given("initkwargs") or ())
        self.python_exe = os.fsdecode(given("python_exe") or "")
        self.python_args = _words(given("python_args"), "python_args")
        self.mpi_info: dict[str, str] = dict(given("mpi_info") or ())
        self.main = bool(given("main", True))
        self.globals: dict[str, Any] = dict(given("globals") or ())
        self.path = _words(given("path"), "path")
        self.wdir = os.fsdecode(given("wdir") or "")
        self.env = _variables(given("env"))
        self.use_pkl5 = _use_pkl5(given("use_pkl5"))


def _max_workers(given: int | None) -> int | None:
    if given is None:
        text = os.environ.get("MPI4PY_FUTURES_MAX_WORKERS", "").strip()
        if text and not (text.isdecimal() and int(text)):
            raise ValueError(f"MPI4PY_FUTURES_MAX_WORKERS must be a whole number of at least 1, not {text!r}")
        return int(text) if text else None
    if given < 1:
        raise ValueError(f"max_workers must be at least 1, not {given}")
    return int(given)


def _use_pkl5(given: object) -> bool:
    if given is not None:
        return bool(given)
    text = os.environ.get("MPI4PY_FUTURES_USE_PKL5", "")
    if text and text.lower() not in FLAGS:
        warnings.warn(f"MPI4PY_FUTURES_USE_PKL5: unexpected value {text!r}", RuntimeWarning, stacklevel=4)
    return FLAGS.get(text.lower(), False)


def _words(given: Any, name: str) -> list[str]:
    if isinstance(given, str | bytes | os.PathLike):
        raise TypeError(f"{name} is a sequence of strings, and not one string; write [{given!r}]")
    return [os.fsdecode(word) for word in given or ()]


def _variables(given: Any) -> dict[str, str]:
    variables = {}
    for name, value in dict(given or ()).items():
        if not isinstance(name, str) or not isinstance(value, str | os.PathLike):
            raise TypeError(f"the names and values of env must be strings, unlike {name!r}: {value!r}")
        variables[name] = os.fsdecode(value)
        if not name or "=" in name or "\0" in name + variables[name]:
            raise ValueError(f"an environment cannot hold {name!r}: {value!r}")
    return variables
