"""Attributes whose values are words, with callbacks in C or Fortran.

C stores a pointer, and Fortran an integer. A language that reads the other's gets what MPI prescribes: Fortran the
pointer as an integer, and C a pointer to the integer. The predefined attributes count as Fortran's.
"""

from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

from tagwire import _constants as c
from tagwire._errors import error
from tagwire._libmpi import memory
from tagwire.mpi import _names as MPI

POINTER, ADDRESS, INTEGER = 0, 1, 3
"""What a value is, by the numbers that MPICH's Fortran library passes."""
HOST = 0x64400003
_OF_THE_JOB = {c.TAG_UB, c.IO, c.WTIME_IS_GLOBAL, c.APPNUM, c.LASTUSEDCODE, c.UNIVERSE_SIZE, HOST}
_OF_A_WINDOW = {c.WIN_BASE, c.WIN_SIZE, c.WIN_DISP_UNIT, c.WIN_CREATE_FLAVOR, c.WIN_MODEL}


class FortranValue(int):
    """It has the place that C is pointed to. On a little-endian machine that serves for an `int` too."""

    def __init__(self, value: int) -> None:
        self.place = array("q", [value])


class Callbacks:
    def __init__(self, copy: int, delete: int, state: int) -> None:
        self._copy, self._delete, self._state = copy, delete, state
        self.proxies: tuple[int, int] | None = None
        """C functions that call the two in their own language."""

    def copy(self, handle: Any, keyval: int, value: Any) -> Any:
        if not self._copy:
            return NotImplemented
        copied, is_copied = array("q", [0]), array("i", [0])
        if self.proxies:
            first = self.proxies[0], self._copy, handle.toint(), keyval, self._state, _kind_of(value)
        else:
            first = self._copy, handle.toint(), keyval, self._state  # type: ignore[assignment]
        check(memory.call(*first, _word_for(value, POINTER), copied, is_copied), "an attribute's copy function")
        if not is_copied[0]:
            return NotImplemented
        if self.proxies and isinstance(value, FortranValue):
            return FortranValue(copied[0])
        return value if copied[0] == _word_for(value, POINTER) else copied[0]

    def delete(self, handle: Any, keyval: int, value: Any) -> None:
        word, number = _word_for(value, POINTER), handle.toint()
        if self._delete and self.proxies:
            code = memory.call(self.proxies[1], self._delete, number, keyval, _kind_of(value), word, self._state)
        else:
            code = self._delete and memory.call(self._delete, number, keyval, word, self._state)
        check(code, "an attribute's delete function")


_callbacks: dict[int, Callbacks] = {}


def create_keyval(create: Callable[..., int], copy: int, delete: int, state: int) -> int:
    callbacks = Callbacks(copy, delete, state)
    keyval = create(callbacks.copy, callbacks.delete, True)
    _callbacks[keyval] = callbacks
    return keyval


def free_keyval(free: Callable[[int], int], keyval: int) -> int:
    invalid = free(keyval)
    _callbacks.pop(keyval, None)
    return invalid


def set_proxies(keyval: int, copy: int, delete: int) -> None:
    _callbacks[keyval].proxies = copy, delete


def duplicate(value: int) -> tuple[int, bool]:
    return value, True


def store(handle: Any, keyval: int, word: int, kind: int = POINTER) -> None:
    handle.Set_attr(keyval, word if kind == POINTER else FortranValue(word))


def fetch(handle: Any, keyval: int, kind: int = POINTER) -> tuple[int | None, bool]:
    # Fortran's number for a predefined key is one more than C's.
    if (key := keyval - 1 & ~1 | 1) in _OF_THE_JOB and isinstance(handle, MPI.Comm):
        handle._live_()  # As in MPICH, every communicator has these.
        value = _predefined(c.PROC_NULL if key == HOST else MPI.COMM_WORLD.Get_attr(key))
    elif key in _OF_A_WINDOW:
        value = handle.Get_attr(key) if key == c.WIN_BASE else _predefined(handle.Get_attr(key))
    elif (value := handle.Get_attr(keyval)) is None:
        return None, False
    else:
        key = keyval
    return _word_for(value, kind if key == keyval else ADDRESS), True


def check(code: int, callback: str) -> None:
    if code != c.SUCCESS:
        raise error(code, f"{callback} returned an error")


@cache
def _predefined(value: int) -> FortranValue:
    return FortranValue(value)


def _kind_of(value: object) -> int:
    return ADDRESS if isinstance(value, FortranValue) else POINTER


def _word_for(value: object, kind: int) -> int:
    """As in mpi4py, C sees the address of any other object."""
    if isinstance(value, FortranValue) and kind == POINTER:
        return value.place.buffer_info()[0]
    return int(value) if isinstance(value, int) else id(value)
