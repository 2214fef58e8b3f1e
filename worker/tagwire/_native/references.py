"""Recognises memory that holds references to Python objects. Sending it is senseless, and writing to it a crash."""

import re
import sys
from functools import lru_cache
from typing import Any

_FIELD_NAMES = re.compile(":[^:]*:")
_MOST_OWNERS = 64
"""`base` is an attribute like any other, and may lead in a circle."""


def owners(holder: Any) -> list[Any]:
    """`holder`, the object whose memory it is a view of, and so on."""
    chain: list[Any] = []
    while holder is not None and len(chain) < _MOST_OWNERS:
        chain.append(holder)
        holder = holder.obj if type(holder) is memoryview else getattr(holder, "base", None)
    return chain


def holds_references(holder: Any, format: str) -> bool:
    """A format does not always tell: a union's is "B", and a selection of fields shows the others as padding."""
    if "O" in format and "O" in _FIELD_NAMES.sub("", format):
        return True
    for owner in owners(holder):
        cls: type = type(owner)
        if getattr(getattr(owner, "dtype", None), "hasobject", False) or _has_py_object(cls):
            return True
    return False


@lru_cache
def _has_py_object(cls: Any) -> bool:
    ctypes = sys.modules.get("ctypes")
    if ctypes is None:
        return False
    if issubclass(cls, ctypes.Array):
        return _has_py_object(cls._type_)
    if issubclass(cls, (ctypes.Structure, ctypes.Union)):
        return any(_has_py_object(field[1]) for base in cls.__mro__ for field in vars(base).get("_fields_", ()))
    return issubclass(cls, ctypes.py_object)
