"""Info objects: ordered hints, which also behave as mappings."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import error
from tagwire._native import handles
from tagwire.mpi import _handles
from tagwire.mpi._handles import Handle

__all__ = ["INFO_ENV", "INFO_NULL", "Info"]

LONGEST_KEY, LONGEST_VALUE = c.MAX_INFO_KEY, c.MAX_INFO_VAL

Items = Mapping[str, str] | Iterable[tuple[str, str]]


class Info(Handle[dict[str, str]], kind="Info", invalid=c.ERR_INFO):
    """String keys with string values. As a mapping, a null Info is empty."""

    @classmethod
    def Create(cls, items: "Info | Items | None" = None) -> Self:
        """Returns a new set of hints."""
        info: Self = _handles.handle_on(cls, {})
        if items is not None:
            info.update(items)
        return info

    @classmethod
    def Create_env(cls, args: Sequence[str] | None = None) -> Self:
        """Returns hints that describe how this process was started."""
        info: Self = _handles.handle_on(cls, live(INFO_ENV).copy())
        if args:
            command, *argv = map(os.fsdecode, args)
            live(info).update(command=command, argv=" ".join(argv))
        return info

    def Free(self) -> None:
        """Frees the hints."""
        if live(self) is live(INFO_ENV):
            self._refuse_builtin_()
        handles.release(self)

    def Dup(self) -> Self:
        """Returns a copy."""
        copy: Self = _handles.handle_on(type(self), live(self).copy())
        return copy

    def Get(self, key: str) -> str | None:
        """Returns the value of `key`, or None."""
        return live(self).get(_key(key))

    def Set(self, key: str, value: str) -> None:
        """Sets the value of `key`."""
        value = arguments.text(value)
        if len(value) > LONGEST_VALUE:
            raise error(c.ERR_INFO_VALUE, f"a value has at most {c.MAX_INFO_VAL} characters, not {len(value)}")
        live(self)[_key(key)] = value

    def Delete(self, key: str) -> None:
        """Deletes `key`, which must be there."""
        if live(self).pop(_key(key), None) is None:
            raise error(c.ERR_INFO_NOKEY, repr(key))

    def Get_nkeys(self) -> int:
        """Returns the number of keys."""
        return len(live(self))

    def Get_nthkey(self, n: int) -> str:
        """Returns key number `n`, from 0."""
        if not 0 <= n < len(live(self)):
            raise error(c.ERR_INFO_KEY, f"there is no key number {n} among {len(self)}")
        return list(live(self))[n]

    def __len__(self) -> int:
        return len(_entries(self))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __getitem__(self, key: str) -> str:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: str) -> None:
        if not self:
            raise KeyError(key)
        self.Set(key, value)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def get(self, key: str, default: str | None = None) -> str | None:
        """Returns the value of `key`, or `default`."""
        return _entries(self).get(arguments.text(key), default)

    def keys(self) -> list[str]:
        """Returns a list of the keys."""
        return list(_entries(self))

    def values(self) -> list[str]:
        """Returns a list of the values."""
        return list(_entries(self).values())

    def items(self) -> list[tuple[str, str]]:
        """Returns a list of (key, value) pairs."""
        return list(_entries(self).items())

    def update(self, items: "Info | Items" = (), **kwds: str) -> None:
        """Sets several keys, as `dict.update` does."""
        if not self:
            raise KeyError("a null Info takes no keys")
        for key, value in dict(items, **kwds).items():
            self.Set(key, value)

    def pop(self, key: str, *default: str) -> str:
        """Deletes `key`, and returns its value."""
        return _entries(self).pop(arguments.text(key), *default)

    def popitem(self) -> tuple[str, str]:
        """Deletes the last key, and returns it with its value."""
        return _entries(self).popitem()

    def copy(self) -> Self:
        """Returns a copy."""
        return self.Dup() if self else self._of_(None)

    def clear(self) -> None:
        """Deletes every key."""
        _entries(self).clear()

    def _recipe_(self) -> tuple[Any, tuple[Any, ...]]:
        return type(self).Create, (self.items(),)


def live(info: object) -> dict[str, str]:
    state = handles.state_of(info)
    return state if type(state) is dict else Info._state_of_(info)


def _entries(info: object) -> dict[str, str]:
    return {} if handles.state_of(info) is None and isinstance(info, Info) else live(info)


def _key(key: str) -> str:
    key = arguments.text(key)
    if not 0 < len(key) <= LONGEST_KEY:
        raise error(c.ERR_INFO_KEY, f"a key has 1 to {c.MAX_INFO_KEY} characters, not {len(key)}")
    return key


def hints_of(info: Info | None) -> dict[str, str]:
    return {} if info is None else _entries(info).copy()


def describe_job(size: int, level: str) -> None:
    """Fills INFO_ENV."""
    host = os.uname()
    command, *argv = sys.argv or [sys.executable]
    live(INFO_ENV).update(command=command, maxprocs=str(size), host=host.nodename, arch=host.machine)
    live(INFO_ENV).update(soft=str(size), thread_level=f"MPI_THREAD_{level.upper()}")
    with suppress(OSError):
        live(INFO_ENV)["wdir"] = os.getcwd()
    if argv:
        live(INFO_ENV)["argv"] = " ".join(argv)[: c.MAX_INFO_VAL]


MutableMapping.register(Info)

INFO_NULL: Info = Info._define_("INFO_NULL", None)
INFO_ENV: Info = Info._define_("INFO_ENV", {})
