"""How each operation combines packed items of each datatype."""

from collections.abc import Callable
from typing import Any

from tagwire._collectives.reductions import Reduction, accumulating, elementwise
from tagwire.mpi import _constants as c
from tagwire.mpi._data.buffer import buffer
from tagwire.mpi._data.constructors import TypeState
from tagwire.mpi._data.datatype import Datatype
from tagwire.mpi._data.layout import Basic, Layout
from tagwire.mpi._data.regions import locate, packed, store
from tagwire.mpi._errors import error

UserFunction = Callable[[Any, Any, Any], Any]

_ORDERED, _INTEGRAL = "iufS", "iuS"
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
        return elementwise(getattr(np, ufunc), _dtype(values[0]))
    raise error(c.ERR_OP, f"MPI.{name} cannot reduce {datatype.name or 'this derived datatype'}")


def _dtype(value: Basic) -> str:
    return f"{'i' if value.kind in 'bS' else value.kind}{value.size}"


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
        start, end = layout.span(count)
        origin = max(-start, 0)
        rooms = [memoryview(bytearray(origin + max(end, count * layout.extent))) for _ in range(2)]
        left, right = (locate(room, room, origin, count, layout, True) for room in rooms)
        store(left, memoryview(incoming))
        store(right, memoryview(accumulated))
        call(rooms[0][origin:], rooms[1][origin:])
        memoryview(accumulated)[:] = packed(right)

    return accumulating(call if layout.tiles(2) and not layout.true_lb else spread_and_call, layout.size or 1)
