"""Info objects: ordered hints, which also behave as mappings."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, Self

from tagwire import _constants as c
from tagwire._errors import error, text_of
from tagwire.mpi._handles import Handle

__all__ = ["INFO_ENV", "INFO_NULL", "Info"]

Items = Mapping[str, str] | Iterable[tuple[str, str]]


class Info(Handle[dict[str, str]], kind="Info", invalid=c.ERR_INFO):
    """String keys with string values. As a mapping, a null Info is empty."""

    @classmethod
    def Create(cls, items: "Info | Items | None" = None) -> Self:
        """Returns a new set of hints."""
        info = cls._of_({})
        if items is not None:
            info.update(items)
        return info

    @classmethod
    def Create_env(cls, args: Sequence[str] | None = None) -> Self:
        """Returns hints that describe how this process was started."""
        info = cls._of_(dict(INFO_ENV._live_()))
        if args:
            command, *arguments = map(os.fsdecode, args)
            info._live_().update(command=command, argv=" ".join(arguments))
        return info

    def Free(self) -> None:
        """Frees the hints."""
        self._refuse_builtin_()
        self._release_()

    def Dup(self) -> Self:
        """Returns a copy."""
        return self._of_(dict(self._live_()))

    def Get(self, key: str) -> str | None:
        """Returns the value of `key`, or None."""
        return self._live_().get(_key(key))

    def Set(self, key: str, value: str) -> None:
        """Sets the value of `key`."""
        value = text_of(value)
        if len(value) > c.MAX_INFO_VAL:
            raise error(c.ERR_INFO_VALUE, f"a value has at most {c.MAX_INFO_VAL} characters, not {len(value)}")
        self._live_()[_key(key)] = value

    def Delete(self, key: str) -> None:
        """Deletes `key`, which must be there."""
        if self._live_().pop(_key(key), None) is None:
            raise error(c.ERR_INFO_NOKEY, repr(key))

    def Get_nkeys(self) -> int:
        """Returns the number of keys."""
        return len(self._live_())

    def Get_nthkey(self, n: int) -> str:
        """Returns key number `n`, from 0."""
        if not 0 <= n < self.Get_nkeys():
            raise error(c.ERR_INFO_KEY, f"there is no key number {n} among {len(self)}")
        return self.keys()[n]

    def __len__(self) -> int:
        return len(self._state_ or ())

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
        return (self._state_ or {}).get(text_of(key), default)

    def keys(self) -> list[str]:
        """Returns a list of the keys."""
        return list(self._state_ or ())

    def values(self) -> list[str]:
        """Returns a list of the values."""
        return list((self._state_ or {}).values())

    def items(self) -> list[tuple[str, str]]:
        """Returns a list of (key, value) pairs."""
        return list((self._state_ or {}).items())

    def update(self, items: "Info | Items" = (), **kwds: str) -> None:
        """Sets several keys, as `dict.update` does."""
        if not self:
            raise KeyError("a null Info takes no keys")
        for key, value in dict(items, **kwds).items():
            self.Set(key, value)

    def pop(self, key: str, *default: str) -> str:
        """Deletes `key`, and returns its value."""
        return (self._state_ or {}).pop(text_of(key), *default)

    def popitem(self) -> tuple[str, str]:
        """Deletes the last key, and returns it with its value."""
        return (self._state_ or {}).popitem()

    def copy(self) -> Self:
        """Returns a copy."""
        return self.Dup() if self else self._of_(None)

    def clear(self) -> None:
        """Deletes every key."""
        (self._state_ or {}).clear()

    def _recipe_(self) -> tuple[Any, tuple[Any, ...]]:
        return type(self).Create, (self.items(),)


def _key(key: str) -> str:
    key = text_of(key)
    if not 0 < len(key) <= c.MAX_INFO_KEY:
        raise error(c.ERR_INFO_KEY, f"a key has 1 to {c.MAX_INFO_KEY} characters, not {len(key)}")
    return key


def hints_of(info: Info | None) -> dict[str, str]:
    return {} if info is None else dict(Info._expect_(info).items())


def describe_job(size: int, level: str) -> None:
    """Fills INFO_ENV."""
    host = os.uname()
    command, *arguments = sys.argv or [sys.executable]
    INFO_ENV._live_().update(command=command, maxprocs=str(size), host=host.nodename, arch=host.machine)
    INFO_ENV._live_().update(soft=str(size), thread_level=f"MPI_THREAD_{level.upper()}")
    with suppress(OSError):
        INFO_ENV._live_()["wdir"] = os.getcwd()
    if arguments:
        INFO_ENV._live_()["argv"] = " ".join(arguments)[: c.MAX_INFO_VAL]


MutableMapping.register(Info)

INFO_NULL: Info = Info._define_("INFO_NULL", None)
INFO_ENV: Info = Info._define_("INFO_ENV", {})
