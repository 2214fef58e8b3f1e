"""How each operation combines packed items of each datatype."""

from collections.abc import Callable
from typing import Any

from tagwire import _constants as c
from tagwire._collectives.reductions import Reduction, accumulating, elementwise
from tagwire._datatypes.layouts import Basic, Layout, TypeState
from tagwire._datatypes.regions import memory_of
from tagwire._errors import error
from tagwire._native.buffers import Exported, buffer_of, slice_of
from tagwire.mpi._data.buffer import buffer
from tagwire.mpi._data.datatype import Datatype

UserFunction = Callable[[Any, Any, Any], Any]

_ORDERED, _INTEGRAL = "iufES", "iuS"
_KINDS = {
    **dict.fromkeys(("add", "multiply"), _ORDERED + "c"),
    **dict.fromkeys(("minimum", "maximum"), _ORDERED),
    **dict.fromkeys(("logical_and", "logical_or", "logical_xor"), _INTEGRAL + "b"),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), _INTEGRAL),
}


def predefined(name: str, ufunc: str, datatype: TypeState) -> Reduction:
    """A derived datatype will do, if all of its values (or pairs, for MINLOC and MAXLOC) are alike."""
    import numpy as np

    layout = datatype.layout
    values = list({(value.kind, value.size): value for value in layout.values}.values())
    if name in ("MINLOC", "MAXLOC"):
        if pair := _pair_in(layout, values):
            return _locating(np.less if name == "MINLOC" else np.greater, *pair)
    elif len(values) == 1 and values[0].kind in _KINDS.get(ufunc, ""):
        function = getattr(np, ufunc)
        return _in_bfloat16(function) if values[0].kind == "E" else elementwise(function, _dtype(values[0]))
    raise error(c.ERR_OP, f"MPI.{name} cannot reduce {datatype.name or 'this derived datatype'}")


def _dtype(value: Basic) -> str:
    return f"{'i' if value.kind in 'bS' else value.kind}{value.size}"


def _in_bfloat16(ufunc: Any) -> Reduction:
    """A bfloat16 is the upper half of a float32. The result is rounded to the nearest, and a tie to the even one."""
    import numpy as np

    def widened(data: memoryview) -> Any:
        return (np.frombuffer(data, "u2").astype("u4") << 16).view("f4")

    @np.errstate(all="ignore")
    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        result = ufunc(widened(left), widened(right))
        bits = result.view("u4")
        rounded = np.where(np.isnan(result), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1))
        np.frombuffer(out, "u2")[:] = rounded >> 16

    return Reduction(2, combine, name=f"{ufunc.__name__} bfloat16")


def _pair_in(layout: Layout, values: list[Basic]) -> tuple[Basic, Basic] | None:
    """The value and the index, if the layout is nothing but such pairs."""
    if len(values) not in (1, 2) or layout.elements % 2 or any(value.kind not in "iuf" for value in values):
        return None
    return layout.alternation if len(values) == 2 else (values[0], values[0])


def _locating(better: Any, value: Basic, place: Basic) -> Reduction:
    import numpy as np

    pair = np.dtype([("value", _dtype(value)), ("place", _dtype(place))])

    def combine(left: memoryview, right: memoryview, out: memoryview) -> None:
        a, b = np.frombuffer(left, pair), np.frombuffer(right, pair)
        wins = better(a["value"], b["value"]) | ((a["value"] == b["value"]) & (a["place"] < b["place"]))
        np.frombuffer(out, pair)[:] = np.where(wins, a, b)

    return Reduction(pair.itemsize, combine)


def user(function: UserFunction, datatype: TypeState) -> Reduction:
    """The function sees its operands laid out as the datatype says, not packed."""
    layout = datatype.layout

    def call(incoming: memoryview, accumulated: memoryview) -> None:
        function(buffer(incoming), buffer(accumulated), Datatype._of_(datatype))

    def spread_and_call(incoming: memoryview, accumulated: memoryview) -> None:
        count = len(incoming) // layout.size
        reach = (count - 1) * layout.extent
        origin = max(-layout.true_lb - min(reach, 0), 0)
        end = max(layout.true_ub + max(reach, 0), count * layout.extent)
        rooms = [memoryview(bytearray(origin + end)) for _ in range(2)]
        left, right = (memory_of(room, True).select(room, origin, 1, count, datatype, True) for room in rooms)
        for items, data in (left, incoming), (right, accumulated):
            items.copy_from(0, buffer_of(data, False), 0, items.nbytes)
        call(rooms[0][origin:], rooms[1][origin:])
        buffer_of(accumulated, True).copy_from(0, right, 0, right.nbytes)

    return accumulating(call if datatype.tile else spread_and_call, layout.size or 1)


def packed(items: Exported) -> memoryview:
    """Their bytes in one run: in place if they can be, and otherwise a copy."""
    return slice_of(items.copy(0, items.nbytes) if items.strided else items.window(0, items.nbytes), 0, items.nbytes)


def write_back(items: Exported, data: memoryview) -> None:
    """For what `packed` gave."""
    if items.strided:
        items.copy_from(0, buffer_of(data, False), 0, items.nbytes)
