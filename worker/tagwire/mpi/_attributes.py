"""Names, and attributes cached under keyvals, on communicators and datatypes."""

from collections.abc import Callable
from itertools import count
from operator import index
from typing import Any, Protocol, Self, TypeVar

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import MPIError, call_back, error
from tagwire._native import handles
from tagwire.mpi import _handles
from tagwire.mpi._handles import Family, Handle

LONGEST_NAME = c.MAX_OBJECT_NAME - 1

Callback = Callable[[Any, int, Any], Any]


class Keyval:
    def __init__(
        self, family: Family, copy: Callback | bool | None, delete: Callback | None, integers_only: bool
    ) -> None:
        self.family, self.copy, self.delete, self.integers_only = family, copy, delete, integers_only


class Labels(Protocol):
    name: str
    attributes: dict[int, Any]
    """Each is its Keyval, whose callbacks still run after Free_keyval, and its value."""


State = TypeVar("State", bound=Labels)

_keyvals: dict[int, Keyval] = {}
_numbers = count(100)


class Labelled(Handle[State]):
    def Get_name(self) -> str:
        """Returns the name that `Set_name` gave it."""
        return f"MPI_{self._family_.name.upper()}_NULL" if self._state_ is None else self._state_.name

    def Set_name(self, name: str) -> None:
        """Gives it a name, which reports then show."""
        self._live_().name = arguments.text(name)[:LONGEST_NAME]

    @property
    def name(self) -> str:
        """The name, which can be set."""
        return self.Get_name()

    @name.setter
    def name(self, name: str) -> None:
        self.Set_name(name)

    @classmethod
    def Create_keyval(
        cls, copy_fn: Callback | bool | None = None, delete_fn: Callback | None = None, nopython: bool = False
    ) -> int:
        """`copy_fn` gives a duplicate's value, or NotImplemented for none; True hands the same value on."""
        keyval = next(_numbers)
        _keyvals[keyval] = Keyval(cls._family_, copy_fn, delete_fn, nopython)
        return keyval

    @classmethod
    def Free_keyval(cls, keyval: int) -> int:
        """Frees an attribute key, and returns `KEYVAL_INVALID`."""
        cls._keyval_(keyval)
        del _keyvals[keyval]
        return c.KEYVAL_INVALID

    def Get_attr(self, keyval: int) -> Any:
        """Returns the attribute under `keyval`, or None."""
        if entry := self._live_().attributes.get(keyval):
            return entry[1]
        self._keyval_(keyval)
        return None

    def Set_attr(self, keyval: int, attrval: Any) -> None:
        """Stores an attribute under `keyval`."""
        key = self._keyval_(keyval)
        value = index(attrval) if key.integers_only else attrval
        if keyval in self._live_().attributes:
            self._discard_attribute_(keyval)
        self._live_().attributes[keyval] = key, value

    def Delete_attr(self, keyval: int) -> None:
        """Deletes the attribute under `keyval`."""
        attributes = self._live_().attributes
        if keyval not in attributes:
            self._keyval_(keyval)
            return
        key, value = attributes[keyval]
        try:
            if key.delete:
                call_back(key.delete, _handles.plain_copy(self), keyval, value)
        finally:
            attributes.pop(keyval, None)

    @classmethod
    def _keyval_(cls, keyval: int) -> Keyval:
        key = _keyvals.get(index(keyval))
        if key is None or key.family is not cls._family_:
            raise error(c.ERR_KEYVAL, f"{keyval} is not a live keyval from {cls._family_.name}.Create_keyval")
        return key

    def _copy_attributes_(self, duplicate: Self) -> Self:
        for keyval, (key, value) in self._live_().attributes.copy().items():
            if callable(key.copy):
                value = call_back(key.copy, _handles.plain_copy(self), keyval, value)
            if key.copy and value is not NotImplemented:
                duplicate._live_().attributes[keyval] = key, value
        return duplicate

    def _delete_attributes_(self) -> None:
        attributes = self._live_().attributes
        while attributes:
            self._discard_attribute_(next(reversed(attributes)))

    def _discard_attribute_(self, keyval: int) -> None:
        """As in mpi4py, a callback's failure is printed, and only `Delete_attr` itself fails with it."""
        try:  # noqa: SIM105
            self.Delete_attr(keyval)
        except MPIError:
            pass

    def Free(self) -> None:
        """Deletes the attributes, frees the object, and makes this handle null."""
        own = self._live_()
        if self._is_builtin_():
            self._refuse_builtin_()
        if own.attributes:
            self._delete_attributes_()
        handles.release(self)
