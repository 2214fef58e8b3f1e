"""The predefined reduction operations. Each takes numbers or other objects, and arrays item by item."""

import operator
import sys
from collections.abc import Callable
from typing import Any


class Op:
    """A function of two values. `ufunc` names the NumPy function that does the same to arrays."""

    __slots__ = ("_function", "_has_operator", "name", "ufunc")

    def __init__(self, name: str, function: Callable[[Any, Any], Any], ufunc: str, has_operator: bool = False) -> None:
        self.name = name
        self.ufunc = ufunc
        self._function = function
        self._has_operator = has_operator

    def __call__(self, left: Any, right: Any) -> Any:
        # There can be no array before NumPy is loaded, which another thread may be half-way through.
        array = None if self._has_operator else getattr(sys.modules.get("numpy"), "ndarray", None)
        if array is not None and (isinstance(left, array) or isinstance(right, array)):
            return getattr(sys.modules["numpy"], self.ufunc)(left, right)
        return self._function(left, right)

    def __repr__(self) -> str:
        return f"tagwire.{self.name}"

    def __reduce__(self) -> str:
        return self.name


SUM = Op("SUM", operator.add, "add", has_operator=True)
PROD = Op("PROD", operator.mul, "multiply", has_operator=True)
MIN = Op("MIN", min, "minimum")
MAX = Op("MAX", max, "maximum")
LAND = Op("LAND", lambda left, right: bool(left) and bool(right), "logical_and")
LOR = Op("LOR", lambda left, right: bool(left) or bool(right), "logical_or")
LXOR = Op("LXOR", lambda left, right: bool(left) != bool(right), "logical_xor")
BAND = Op("BAND", operator.and_, "bitwise_and", has_operator=True)
BOR = Op("BOR", operator.or_, "bitwise_or", has_operator=True)
BXOR = Op("BXOR", operator.xor, "bitwise_xor", has_operator=True)

_ALL = (SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR)


def predefined_like(function: object) -> Op | None:
    """The operation that a function is or equals, as `operator.add` does SUM. Needs NumPy to be loaded."""
    for op in _ALL:
        ufunc = getattr(sys.modules["numpy"], op.ufunc)
        if function is op or function is ufunc or (op._has_operator and function is op._function):
            return op
    return None
